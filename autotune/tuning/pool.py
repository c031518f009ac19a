"""Running jobs on this machine or on a Dask cluster, whatever happens to the workers."""

import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import closing, contextmanager, suppress
from functools import partial
from importlib.util import find_spec

from joblib import Parallel, delayed

from autotune.model.picks import Job
from autotune.support.workers import local_workers
from autotune.tuning.parts import mishap_part
from cost_models.errors import InputError

DISTRIBUTION = "tensix-autotune"

Parts = Generator[tuple[Job, bytes], None, None]
Tasks = Iterator[Callable[[], tuple[Job, bytes]]]
Pool = Callable[[Tasks], Parts]  # raises BrokenExecutor when a task has taken its worker with it


@contextmanager
def worker_pool(*, jobs: int, scheduler: str | None, notify: Callable[[str], None]) -> Iterator[Pool]:
    if not scheduler:
        with local_workers():
            yield partial(_local_results, jobs)
        return
    if not find_spec("distributed"):
        raise InputError(f"--scheduler needs Dask; install it with: pip install '{DISTRIBUTION}[dask]'")
    from autotune.tuning import cluster

    with cluster.connected(scheduler, distribution=DISTRIBUTION, notify=notify) as client:
        yield partial(cluster.results, client, notify=notify)


def finished_parts(pool: Pool, work: Callable[[Job], bytes], jobs: Sequence[Job]) -> Parts:
    """Each job with its part, as they finish. When a worker dies, the jobs in flight run again one at a time."""
    waiting = iter(jobs)
    in_flight: dict[Job, None] = {}

    def handed_out() -> Tasks:
        for job in waiting:
            in_flight[job] = None
            yield partial(_labelled, work, job)

    is_done = False
    while not is_done:
        with suppress(BrokenExecutor), closing(pool(handed_out())) as results:
            for job, part in results:
                del in_flight[job]
                yield job, part
            is_done = True
        while in_flight:
            job, _ = in_flight.popitem()
            yield job, _alone(pool, work, job)


def _local_results(jobs: int, tasks: Tasks) -> Parts:
    parallel = Parallel(n_jobs=jobs, return_as="generator_unordered", batch_size=1)
    results = parallel(delayed(task)() for task in tasks)
    try:
        while result := next(results, None):
            yield result
    finally:
        with warnings.catch_warnings(action="ignore"):  # of the jobs dropped when a sweep is stopped
            results.close()


def _labelled(work: Callable[[Job], bytes], job: Job) -> tuple[Job, bytes]:
    return job, work(job)


def _alone(pool: Pool, work: Callable[[Job], bytes], job: Job) -> bytes:
    try:
        [(_, part)] = pool(iter([partial(_labelled, work, job)]))
    except BrokenExecutor:
        return mishap_part("its worker died each time that it ran; it may need more memory than a worker has")
    return part
