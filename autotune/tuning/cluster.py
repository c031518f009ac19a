"""Running jobs on a user's Dask cluster. Importing this needs the `dask` extra."""

import logging
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import BrokenExecutor, CancelledError
from contextlib import ExitStack, contextmanager, suppress
from importlib import metadata
from itertools import islice
from typing import Any, TypeVar

from distributed import Client, KilledWorker, as_completed, wait

from cost_models.errors import InputError

CONNECT_TIMEOUT_S = 10
WORKER_TIMEOUT_S = 120
POLL_S = 2
WAITING = "The cluster has no worker. Waiting for one to join."
TASKS_PER_THREAD = 2  # so that a worker never waits for its next task

Result = TypeVar("Result")


@contextmanager
def connected(address: str, *, distribution: str, notify: Callable[[str], None]) -> Iterator[Client]:
    """A client of the cluster, once its workers are seen to have our release of `distribution`."""
    try:
        client = Client(address, timeout=CONNECT_TIMEOUT_S, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {address} ({error}); check the address") from None
    with ExitStack() as after_closing, client:
        _check_workers(client, address, distribution, notify)
        try:
            yield client
        except CancelledError:
            log = logging.getLogger("distributed.client")  # which would add a traceback of its try to reconnect
            after_closing.callback(log.setLevel, log.level)
            log.setLevel(logging.CRITICAL)
            raise ConnectionError(f"lost the Dask scheduler at {address}") from None


def results(
    client: Any, tasks: Iterator[Callable[[], Result]], *, notify: Callable[[str], None]
) -> Generator[Result, None, None]:
    """What the tasks return, as they finish. Workers that join later get their share."""
    running: Any = as_completed(loop=client.loop)  # type: ignore[no-untyped-call]
    try:
        while True:
            if client.status != "running":
                raise CancelledError
            room = TASKS_PER_THREAD * max(sum(client.nthreads().values()), 1) - running.count()
            running.update([client.submit(task, pure=False) for task in islice(tasks, max(room, 0))])
            if running.is_empty():
                return
            _await_result(client, running, notify)
            yield next(running).result()
    except KilledWorker:
        raise BrokenExecutor from None
    except OSError:
        raise CancelledError from None
    finally:
        running.clear()


def _await_result(client: Any, running: Any, notify: Callable[[str], None]) -> None:
    """Says so whenever the last worker has left, since the sweep then makes no progress."""
    had_workers = True
    while not running.has_ready():
        if client.status != "running":
            raise CancelledError
        has_workers = bool(client.nthreads())
        if had_workers and not has_workers:
            notify(WAITING)
        had_workers = has_workers
        with client.as_current(), suppress(TimeoutError):
            wait(list(running.futures), timeout=POLL_S, return_when="FIRST_COMPLETED")  # type: ignore[no-untyped-call]


def _check_workers(client: Any, address: str, distribution: str, notify: Callable[[str], None]) -> None:
    if not client.nthreads():
        notify(WAITING)
    try:
        client.wait_for_workers(1, timeout=WORKER_TIMEOUT_S)
        versions = set(client.run(metadata.version, distribution).values())
    except TimeoutError:
        raise InputError(f"the cluster at {address} has no worker; start some with: dask worker {address}") from None
    except metadata.PackageNotFoundError:
        versions = {"missing"}
    if others := versions - {ours := metadata.version(distribution)}:
        raise InputError(f"on some workers at {address}, {distribution} is {others.pop()}; install {ours} on them all")
