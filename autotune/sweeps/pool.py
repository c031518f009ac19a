"""Running jobs through joblib, on this machine or on a Dask cluster, whatever happens to the workers."""

import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from importlib.util import find_spec

from joblib import Parallel, delayed, parallel_config

from autotune.support.workers import local_workers
from autotune.sweeps.jobs import Job
from autotune.sweeps.parts import mishap_part
from cost_models.errors import InputError

DISTRIBUTION = "tensix-autotune"

Parts = Generator[tuple[Job, bytes], None, None]


@dataclass(frozen=True, kw_only=True)
class Pool:
    """The joblib back end that is active in a `with` block."""

    jobs: int
    death: type[Exception]  # what joblib raises when a job has taken its worker with it


@contextmanager
def worker_pool(*, jobs: int, scheduler: str | None) -> Iterator[Pool]:
    if not scheduler:
        with local_workers():
            yield Pool(jobs=jobs, death=BrokenExecutor)
        return
    if not find_spec("distributed"):
        raise InputError(f"--scheduler needs Dask; install it with: pip install '{DISTRIBUTION}[dask]'")
    from autotune.sweeps.cluster import on_cluster

    with on_cluster(scheduler, distribution=DISTRIBUTION) as death:
        yield Pool(jobs=-1, death=death)


def finished_parts(pool: Pool, work: Callable[[Job], bytes], jobs: Sequence[Job]) -> Parts:
    """Each job with its part, as they finish. When a worker dies, the jobs in flight run again one at a time."""
    waiting = iter(jobs)
    in_flight: dict[Job, None] = {}

    def handed_out() -> Iterator[Job]:
        for job in waiting:
            in_flight[job] = None
            yield job

    is_done = False
    while not is_done:
        with suppress(pool.death), closing(_run(pool, work, handed_out())) as results:
            for job, part in results:
                del in_flight[job]
                yield job, part
            is_done = True
        while in_flight:
            job, _ = in_flight.popitem()
            yield job, _alone(pool, work, job)


def _run(pool: Pool, work: Callable[[Job], bytes], jobs: Iterator[Job]) -> Parts:
    parallel = Parallel(n_jobs=pool.jobs, return_as="generator_unordered", batch_size=1)
    results = parallel(delayed(_labelled)(work, job) for job in jobs)
    try:
        while result := next(results, None):
            yield result
    finally:
        with warnings.catch_warnings(action="ignore"):  # of the jobs dropped when a sweep is stopped
            results.close()


def _labelled(work: Callable[[Job], bytes], job: Job) -> tuple[Job, bytes]:
    with parallel_config(backend="sequential"):  # or Dask would deal each search's trials out to the cluster again
        return job, work(job)


def _alone(pool: Pool, work: Callable[[Job], bytes], job: Job) -> bytes:
    try:
        [(_, part)] = _run(pool, work, iter([job]))
    except pool.death:
        return mishap_part("its worker died each time that it ran; it may need more memory than a worker has")
    return part
