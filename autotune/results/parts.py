"""One workload's search, as a sweep saves it: in a file of its own, as soon as it is done."""

import gzip
import json
import zlib
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NotRequired, TypedDict

import polars as pl

from autotune.support.files import write_bytes
from autotune.tables.columns import COLUMNS
from autotune.tables.frames import frame_of, schema_of
from cost_models.versions import FORMAT_VERSION, check_format_version

PARTS_FOLDER = "parts"


class Part(TypedDict):
    """Either an error or the tables' rows, whose `workload_id` is set when the parts are joined."""

    error: NotRequired[str]
    is_mishap: NotRequired[bool]  # the error may not happen again, so the next run tries again
    best: NotRequired[dict[str, Any]]
    pick: NotRequired[dict[str, Any]]  # what the table of layers needs of the winner
    for_module: NotRequired[list[dict[str, Any]]]  # a generated kernel that is worth running, and ttnn's best
    options: NotRequired[list[dict[str, Any]]]  # for a choice across layers
    timed_plans: NotRequired[int]
    candidates: NotRequired[list[dict[str, Any]]]  # the winner first
    trials: NotRequired[dict[str, list[Any]]]


def packed(part: Part) -> bytes:
    return gzip.compress(json.dumps({"format_version": FORMAT_VERSION, **part}).encode(), compresslevel=3, mtime=0)


def unpacked(content: bytes, what: object) -> Part | None:
    """None if the bytes are damaged."""
    try:
        stored = json.loads(gzip.decompress(content))
        version = stored["format_version"]
    except (OSError, EOFError, ValueError, LookupError, TypeError, zlib.error):
        return None
    check_format_version(version, what)
    part: Part = stored
    return part


def save_part(folder: Path, key: str, content: bytes) -> None:
    write_bytes(_path(folder, key), content)


def saved_part(folder: Path, key: str) -> Part | None:
    """None if the part is missing or damaged."""
    path = _path(folder, key)
    return unpacked(path.read_bytes(), path) if path.is_file() else None


def _path(folder: Path, key: str) -> Path:
    return folder / PARTS_FOLDER / f"{key}.json.gz"


def winners_of(parts: Mapping[int, Part]) -> pl.DataFrame:
    """The parts are by workload_id, here and below."""
    return frame_of([part["best"] | {"workload_id": at} for at, part in parts.items()])


def candidates_of(parts: Mapping[int, Part]) -> pl.DataFrame:
    return frame_of([row | {"workload_id": at} for at, part in parts.items() for row in part["candidates"]])


def trials_of(parts: Mapping[int, Part]) -> pl.DataFrame:
    cells: dict[str, list[Any]] = defaultdict(list)
    for at, part in parts.items():
        for name, column in part["trials"].items():
            cells[name] += [at] * len(column) if name == "workload_id" else column
    return pl.DataFrame(cells, schema_overrides=schema_of(COLUMNS[name] for name in cells if name in COLUMNS))
