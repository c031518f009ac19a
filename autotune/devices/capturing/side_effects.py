"""Sentences on what a script changed or tried to change. They name its files, so they are for the screen alone."""

import os
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from autotune.support.listed import listed

MAX_FILES_LOOKED_AT = 20_000
NAMES_SHOWN = 3


def changed_files(folder: Path, since: float, *, scratch: Path) -> tuple[Path, ...]:
    """The files that have really changed, as far as a quick look shows. Those that take our own output do not count."""
    ours = {os.path.realpath(f"/proc/self/fd/{descriptor}") for descriptor in (1, 2)}
    looked_at = islice(_files(folder), MAX_FILES_LOOKED_AT)
    changed = (Path(path) for path, changed_at in looked_at if changed_at > since and path not in ours)
    return tuple(path for path in changed if not path.is_relative_to(scratch))


def _files(top: Path) -> Iterator[tuple[str, float]]:
    """Each file's path and the time of its last change, the shallowest first. Hidden folders are left out."""
    pending = deque([os.path.realpath(top)])
    while pending:
        with suppress(OSError), os.scandir(pending.popleft()) as entries:
            for entry in entries:
                if not entry.is_dir(follow_symlinks=False):
                    yield entry.path, entry.stat(follow_symlinks=False).st_ctime
                elif not entry.name.startswith("."):
                    pending.append(entry.path)


def on_diverted(paths: Iterable[str]) -> Iterator[str]:
    if changed := dict.fromkeys(map(Path, paths)):
        outermost = (path for path in changed if path.parent not in changed)
        yield f"What the script wrote went to a scratch folder, so these are as they were: {_some_paths(outermost)}."


def on_undiverted(programs: Iterable[str], changed: tuple[Path, ...]) -> Iterator[str]:
    if started := _some(programs):
        yield f"The script started {started}. What other programs write cannot be diverted."
    if changed:
        yield (
            f"These changed while the script ran: {_some_paths(changed)}. If it wrote them in a way that cannot be "
            "diverted, they may hold the mock's zeros, and each replay writes them again; --no-replay avoids that."
        )


def on_pinned(variables: Iterable[str]) -> Iterator[str]:
    if names := _some(variables):
        yield f"The script sets {names}, but ttnn kept the mock's own settings."


def _some_paths(paths: Iterable[Path]) -> str:
    here = Path.cwd()
    return _some(str(path.relative_to(here) if path.is_relative_to(here) else path) for path in paths)


def _some(given: Iterable[str]) -> str:
    return listed(dict.fromkeys(given), most=NAMES_SHOWN)
