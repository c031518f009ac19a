"""Running jobs through joblib, on this machine or on a Dask cluster, whatever happens to the workers."""

import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from importlib import metadata

from joblib import Parallel, delayed, parallel_config

from autotune.sweeps.jobs import Job
from autotune.sweeps.parts import mishap_part
from cost_models.errors import InputError

DISTRIBUTION = "tensix-autotune"
CONNECT_TIMEOUT_S = 10
WORKER_TIMEOUT_S = 120
OWNER_POLL_S = 0.2


@dataclass(frozen=True, kw_only=True)
class Pool:
    """The joblib back end that is active in a `with` block."""

    jobs: int
    death: type[Exception]  # what joblib raises when a job has taken its worker with it


def worker_pool(*, jobs: int, scheduler: str | None) -> AbstractContextManager[Pool]:
    return _cluster(scheduler) if scheduler else _this_machine(jobs)


def finished_parts(pool: Pool, work: Callable[[Job], bytes], jobs: Sequence[Job]) -> Iterator[tuple[Job, bytes]]:
    """Each job with its part, as they finish. When a worker dies, the jobs in flight run again one at a time."""
    waiting = iter(jobs)
    in_flight: dict[Job, None] = {}

    def handed_out() -> Iterator[Job]:
        for job in waiting:
            in_flight[job] = None
            yield job

    while True:
        try:
            for job, part in _run(pool, work, handed_out()):
                del in_flight[job]
                yield job, part
            return
        except pool.death:
            for job in list(in_flight):
                del in_flight[job]
                yield job, _alone(pool, work, job)


def _run(pool: Pool, work: Callable[[Job], bytes], jobs: Iterator[Job]) -> Iterator[tuple[Job, bytes]]:
    parallel = Parallel(n_jobs=pool.jobs, return_as="generator_unordered", batch_size=1)
    yield from parallel(delayed(_labelled)(work, job) for job in jobs)


def _labelled(work: Callable[[Job], bytes], job: Job) -> tuple[Job, bytes]:
    return job, work(job)


def _alone(pool: Pool, work: Callable[[Job], bytes], job: Job) -> bytes:
    try:
        [(_, part)] = _run(pool, work, iter([job]))
    except pool.death:
        return mishap_part("its worker died each time that it ran; it may need more memory than a worker has")
    return part


@contextmanager
def _this_machine(jobs: int) -> Iterator[Pool]:
    with parallel_config(backend="loky", initializer=_follow_owner, initargs=(os.getpid(),)):
        yield Pool(jobs=jobs, death=BrokenExecutor)


def _follow_owner(owner: int) -> None:
    """In a worker: leave Ctrl-C to the owner, and end with it, since after `kill -9` it cannot end us."""

    def watch() -> None:
        while os.getppid() == owner:
            time.sleep(OWNER_POLL_S)
        os._exit(1)

    if multiprocessing.parent_process():
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        threading.Thread(target=watch, daemon=True).start()


@contextmanager
def _cluster(address: str) -> Iterator[Pool]:
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise InputError(f"--scheduler needs Dask; install it with: pip install '{DISTRIBUTION}[dask]'") from None
    try:
        client = Client(address, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {address} ({error}); check the address") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=WORKER_TIMEOUT_S)
            versions = set(client.run(metadata.version, DISTRIBUTION).values())
        except TimeoutError:
            raise InputError(
                f"the cluster at {address} has no worker; start some with: dask worker {address}"
            ) from None
        except metadata.PackageNotFoundError:
            versions = {"none"}
        if others := versions - {ours := metadata.version(DISTRIBUTION)}:
            raise InputError(
                f"some workers at {address} have {DISTRIBUTION} {others.pop()}; install {ours} on them all"
            )
        try:
            with parallel_config(backend="dask", client=client):
                # With one job joblib would work here, not on the cluster.
                yield Pool(jobs=max(sum(client.nthreads().values()), 2), death=KilledWorker)
        except CancelledError:
            raise ConnectionError(f"lost the Dask scheduler at {address}") from None
