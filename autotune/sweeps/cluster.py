"""joblib's Dask back end, on a user's cluster. Importing this needs the `dask` extra."""

import logging
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import ExitStack, contextmanager
from importlib import metadata
from typing import Any

from distributed import Client, KilledWorker
from joblib import parallel_config
from joblib._dask import DaskDistributedBackend

from cost_models.errors import InputError

CONNECT_TIMEOUT_S = 10
WORKER_TIMEOUT_S = 120


class _Backend(DaskDistributedBackend):  # type: ignore[misc]
    """Mends two habits of joblib 1.6."""

    def effective_n_jobs(self, n_jobs: int) -> int:
        """With one thread in the cluster, joblib would do the work in this process."""
        return max(int(sum(self.client.nthreads().values())), 2)

    def submit(self, func: object, callback: Callable[[object], None]) -> Future[Any]:
        """When Dask gives up on a task that kills its workers, joblib is not told, and would wait for ever."""
        future: Future[Any] = super().submit(func, callback)
        future.add_done_callback(lambda done: callback(done.exception()) if done.exception() else None)
        return future


@contextmanager
def on_cluster(address: str, *, distribution: str) -> Iterator[type[Exception]]:
    """Make the cluster joblib's back end, once its workers are seen to have our release of `distribution`.

    Yields the error that means a task took its workers with it.
    """
    try:
        client = Client(address, timeout=CONNECT_TIMEOUT_S, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {address} ({error}); check the address") from None
    with ExitStack() as after_closing, client:
        _check_workers(client, address, distribution)
        try:
            with parallel_config(backend=_Backend(client=client)):
                yield KilledWorker
        except CancelledError:
            log = logging.getLogger("distributed.client")  # which would add a traceback of its try to reconnect
            after_closing.callback(log.setLevel, log.level)
            log.setLevel(logging.CRITICAL)
            raise ConnectionError(f"lost the Dask scheduler at {address}") from None


def _check_workers(client: Any, address: str, distribution: str) -> None:
    try:
        client.wait_for_workers(1, timeout=WORKER_TIMEOUT_S)
        versions = set(client.run(metadata.version, distribution).values())
    except TimeoutError:
        raise InputError(f"the cluster at {address} has no worker; start some with: dask worker {address}") from None
    except metadata.PackageNotFoundError:
        versions = {"missing"}
    if others := versions - {ours := metadata.version(distribution)}:
        raise InputError(f"on some workers at {address}, {distribution} is {others.pop()}; install {ours} on them all")
