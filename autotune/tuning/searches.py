"""Running a sweep's searches, each at most once: a saved one is never run again."""

from collections.abc import Callable, Sequence
from contextlib import closing
from functools import lru_cache, partial
from pathlib import Path

from autotune.model.picks import Job
from autotune.results.jobs import job_key
from autotune.results.parts import finished_part, save_part, saved_part
from autotune.search.loop import Progress
from autotune.support.workers import copyable_locks
from autotune.tuning.pool import finished_parts, worker_pool

PARTS_IN_MEMORY = 64


class Searches:
    """The searches of the sweep in `folder`. `work` runs one, in a worker, and returns its packed part."""

    def __init__(
        self,
        folder: Path,
        work: Callable[[Job], bytes],
        *,
        jobs: int,
        scheduler: str | None,
        notify: Callable[[str], None],
    ) -> None:
        self._folder, self._work = folder, work
        self._pool = partial(worker_pool, jobs=jobs, scheduler=scheduler, notify=notify)
        self.part = lru_cache(PARTS_IN_MEMORY)(partial(finished_part, folder))

    def run(self, jobs: Sequence[Job], progress: Progress | None = None) -> None:
        """Run the searches that are not saved yet, and save each as it finishes."""
        pending = [job for job in dict.fromkeys(jobs) if not self._is_settled(job)]
        saved = len(jobs) - len(pending)
        report = progress or (lambda done, total: None)
        report(saved, len(jobs))
        if not pending:
            return
        with copyable_locks(), self._pool() as pool, closing(finished_parts(pool, self._work, pending)) as parts:
            for done, (job, part) in enumerate(parts, saved + 1):
                save_part(self._folder, job, part)
                report(done, len(jobs))

    def _is_settled(self, job: Job) -> bool:
        part = saved_part(self._folder, job_key(job))
        return part is not None and not part.is_mishap
