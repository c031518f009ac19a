"""Progress on standard error: a bar in a terminal, and a line now and then in a log."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from time import monotonic

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from autotune.cli.output import console, say
from autotune.support.wording import counted

LOG_INTERVAL_S = 10

Advance = Callable[[int, int], None]  # takes what is done, and the total


@contextmanager
def progress_bar(label: str) -> Iterator[Advance]:
    """Show the progress of the work inside. The bar leaves no trace, and quick work leaves none in a log."""
    errors = console(stderr=True)
    if not errors.is_terminal:
        yield _log_lines(label)
        return
    columns = (TextColumn(label), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    with Progress(*columns, console=errors, transient=True) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def _log_lines(label: str) -> Advance:
    lines: list[tuple[int, float]] = []  # what was done, and when: at the start, and at each line since

    def advance(done: int, total: int) -> None:
        now_s = monotonic()
        if not lines:
            lines.append((done, now_s))
        first_done, first_s = lines[0]
        if done > first_done and now_s - lines[-1][1] >= LOG_INTERVAL_S:
            left_s = (now_s - first_s) / (done - first_done) * (total - done)
            say(f"{label} {done:,}/{total:,}, {timedelta(seconds=round(left_s))} left")
            lines.append((done, now_s))

    return advance


@contextmanager
def sweep_progress(folder: Path) -> Iterator[Advance]:
    """A sweep's bar, which first says how much is saved already and, if the sweep stops early, how to go on."""
    saved = ""

    def advance(done: int, total: int) -> None:
        nonlocal saved
        if not saved:
            say(counted(total, "distinct workload") + (f"; {done} already saved." if done else "."))
        saved = f"{done} of {total} workloads saved in {folder}"
        bar(done, total)

    try:
        with progress_bar("Tuning") as bar:
            yield advance
    except BaseException:
        if saved:
            say(f"Stopped with {saved}; the same command resumes.")
        raise
