"""The `--out` folder of `run` and `emit`. What was there is kept under `earlier/`, and nothing is left half-written."""

import os
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from autotune.results.result_tables import BEST_FILE, CANDIDATES_FILE, TRIALS_FILE
from autotune.support.files import locked, naming, scratch_folder, write_bytes
from cost_models.errors import InputError

RESULT_FILE = "result.json"
TTNN_FILE = "ttnn_config.py"
BUNDLE_FOLDER = "bundle"
EARLIER_FOLDER = "earlier"
SWEEP_FILE = "sweep.json"
TIMINGS_FILE = "timings.csv"  # of `measure`
LOCK_FILE = ".lock"

# The result file leaves first and arrives last: where it is, all the rest is whole and belongs to it.
_ENTRIES = (RESULT_FILE, BEST_FILE, CANDIDATES_FILE, TRIALS_FILE, TTNN_FILE, BUNDLE_FOLDER)


def check_folder(out: Path) -> None:
    """Refuse, before any work, a place that results cannot go."""
    existing = next(path for path in (out, *out.absolute().parents) if path.exists())
    if not existing.is_dir():
        raise InputError(f"{existing} is a file; give --out a folder")
    if (out / SWEEP_FILE).exists():
        raise InputError(f"{out} holds a sweep; give --out another folder")


def publish(out: Path, files: Mapping[str, bytes]) -> Path | None:
    """Put `files` (by relative path) in `out`. Returns where an earlier, different result now is."""
    with naming(out), locked(out / LOCK_FILE), scratch_folder(out) as scratch:
        old = [name for name in _ENTRIES if (out / name).exists()]
        if _holds_exactly(out, old, files):
            return None
        _write_all(scratch / "new", files, modes_from=out)
        kept = keep_earlier(out, old) if old else None
        links = [name for name in _ENTRIES if name in files and (out / name).is_symlink()]
        for name in old:
            if name not in links:
                (out / name).rename(scratch / name)
        for name in reversed(_ENTRIES):
            if name in links:
                write_bytes(out / name, files[name])
            elif (scratch / "new" / name).exists():
                (scratch / "new" / name).rename(out / name)
        return kept


def keep_earlier(out: Path, entries: Sequence[str]) -> Path:
    """Copy the entries, and only then give the copy its name, so that a kill leaves a whole one somewhere."""
    with scratch_folder(out) as scratch:
        kept = scratch / "kept"
        kept.mkdir()
        for name in entries:
            if (out / name).is_dir():
                shutil.copytree(out / name, kept / name, symlinks=True)
            elif (out / name).is_file():
                shutil.copy2(out / name, kept / name)
        earlier = out / EARLIER_FOLDER
        earlier.mkdir(exist_ok=True)
        taken = [int(path.name) for path in earlier.iterdir() if path.name.isdecimal()]
        return kept.rename(earlier / str(max(taken, default=0) + 1))


def _holds_exactly(out: Path, entries: list[str], files: Mapping[str, bytes]) -> bool:
    found = [path for name in entries for path in (out / name, *(out / name).rglob("*")) if path.is_file()]
    same_names = {path.relative_to(out).as_posix() for path in found} == set(files)
    return same_names and all((out / name).read_bytes() == content for name, content in files.items())


def _write_all(folder: Path, files: Mapping[str, bytes], *, modes_from: Path) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with (folder / name).open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if (modes_from / name).is_file():
            shutil.copymode(modes_from / name, folder / name)
