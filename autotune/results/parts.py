"""One job's search, as a sweep saves it: in a file of its own, as soon as it is done."""

import gzip
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from autotune.model.picks import Job, Pick
from autotune.results.jobs import job_key
from autotune.results.migration import migrated_part
from autotune.results.result_tables import trial_columns
from autotune.search.tuning import Tuning
from autotune.support.files import write_bytes
from cost_models.errors import InputError
from cost_models.versions import FORMAT_VERSION, check_format_version

PARTS_FOLDER = "parts"


@dataclass(frozen=True, kw_only=True)
class Part:
    """Either an error, or what the search found."""

    format_version: int = FORMAT_VERSION
    error: str | None = None
    is_mishap: bool = False  # the error may not happen again, so the next run tries again
    picks: tuple[Pick, ...] = ()  # the best ranked first
    baselines: tuple[int | None, ...] = ()  # for each of the job's, its place among the picks
    trials: dict[str, list[Any]] = field(default_factory=dict)  # the columns of its rows in the table of trials
    timed_plans: int = 0
    proven: bool | None = None  # no untried choice can win; None if the search did not say

    @property
    def baseline_picks(self) -> tuple[Pick | None, ...]:
        return tuple(None if at is None else self.picks[at] for at in self.baselines)


def part_of(tuning: Tuning) -> Part:
    return Part(
        picks=tuning.picks,
        baselines=tuple(tuning.picks.index(each) if each else None for each in tuning.baselines),
        trials=trial_columns(tuning),
        timed_plans=tuning.timed_plans,
        proven=tuning.searched.proven,
    )


def packed(value: object) -> bytes:
    """The value as compressed JSON."""
    text = msgspec.json.encode(value, enc_hook=lambda number: number.item())
    return gzip.compress(text, compresslevel=3, mtime=0)


def unpacked(path: Path) -> dict[str, Any] | None:
    """What `packed` stored there, or None if the file is missing or damaged."""
    try:
        stored = msgspec.json.decode(gzip.decompress(path.read_bytes()), type=dict[str, Any])
    except (OSError, EOFError, zlib.error, msgspec.DecodeError):
        return None
    check_format_version(stored.get("format_version"), path)
    return stored


def save_part(folder: Path, job: Job, content: bytes) -> None:
    write_bytes(_path(folder, job_key(job)), content)


def saved_part(folder: Path, key: str) -> Part | None:
    """The part with that key, or None if it is missing or damaged."""
    try:
        stored = unpacked(_path(folder, key))
        return msgspec.convert(migrated_part(stored), Part) if stored else None
    except (msgspec.ValidationError, LookupError, TypeError):
        return None


def finished_part(folder: Path, job: Job) -> Part:
    if part := saved_part(folder, job_key(job)):
        return part
    raise InputError(f"a result was removed from {folder} while the sweep ran; repeat the command")


def _path(folder: Path, key: str) -> Path:
    return folder / PARTS_FOLDER / f"{key}.json.gz"
