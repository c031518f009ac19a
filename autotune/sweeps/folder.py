"""A sweep's folder: who may use it, what it was made with, and the parts saved so far."""

import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from autotune.store.result_tables import BEST_FILE, CANDIDATES_FILE, TRIALS_FILE
from autotune.store.run_folder import RESULT_FILE
from autotune.support.files import read_text, replacing, write_text
from autotune.sweeps.parts import Part, unpacked
from cost_models.errors import InputError
from cost_models.versions import check_format_version

MANIFEST_FILE = "sweep.json"
LAYERS_FILE = "layers.parquet"  # a row for each row of the input
LOOKUP_FILE = "tuned_matmuls.py"
PARTS_FOLDER = "parts"
LOCK_FILE = ".lock"
MAX_MANIFEST_BYTES = 64 * 2**20

_OURS = (BEST_FILE, CANDIDATES_FILE, TRIALS_FILE, LAYERS_FILE, LOOKUP_FILE, PARTS_FOLDER)
_MANIFEST_KINDS = {"source": str, "settings": dict, "workloads": list, "notes": list}


@contextmanager
def claimed(folder: Path, manifest: Mapping[str, Any]) -> Iterator[None]:
    """Hold `folder` for the sweep that `manifest` describes, or refuse. The lock ends with its process."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; give --out a folder")
    _refuse_other_results(folder)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / LOCK_FILE).acquire(blocking=False)
    except Timeout:
        raise InputError(f"{folder} is in use by another sweep; wait for it to end, or give another --out") from None
    with lock:
        if (folder / MANIFEST_FILE).exists():
            _refuse_other_settings(folder, read_manifest(folder), json.loads(json.dumps(manifest)))
        for leftover in (*folder.glob(".partial-*"), *folder.glob(f"{PARTS_FOLDER}/.partial-*")):
            shutil.rmtree(leftover, ignore_errors=True)
        write_text(folder / MANIFEST_FILE, json.dumps(manifest, indent=2) + "\n")
        yield


def read_manifest(folder: Path) -> dict[str, Any]:
    path = folder / MANIFEST_FILE
    text = read_text(path, max_bytes=MAX_MANIFEST_BYTES)
    damaged = InputError(f"{path} is damaged, or autotune did not write it; sweep into another folder")
    try:
        manifest = dict(json.loads(text))
    except (ValueError, TypeError, RecursionError):
        raise damaged from None
    check_format_version(manifest.get("format_version"), path)
    if not all(isinstance(manifest.get(key), kind) for key, kind in _MANIFEST_KINDS.items()):
        raise damaged
    return manifest


def save_part(folder: Path, key: str, content: bytes) -> None:
    with replacing(_part_path(folder, key)) as scratch:
        scratch.write_bytes(content)


def saved_part(folder: Path, key: str) -> Part | None:
    """None if the part is missing or damaged."""
    path = _part_path(folder, key)
    return unpacked(path.read_bytes(), path) if path.is_file() else None


def _part_path(folder: Path, key: str) -> Path:
    return folder / PARTS_FOLDER / f"{key}.json.gz"


def _refuse_other_results(folder: Path) -> None:
    if (folder / RESULT_FILE).exists():
        raise InputError(f"{folder} holds the result of `autotune run`; give the sweep a folder of its own")
    taken = [name for name in _OURS if (folder / name).exists()]
    if taken and not (folder / MANIFEST_FILE).exists():
        raise InputError(f"{folder} is not a sweep's folder, and its {taken[0]} would be lost; give another --out")


def _refuse_other_settings(folder: Path, earlier: Mapping[str, Any], now: Mapping[str, Any]) -> None:
    """More workloads are welcome. Fewer, or other ones, would drop results from the tables."""
    then = earlier["settings"]
    changes = [
        f"{name} was {_shown(then.get(name))} and is now {_shown(value)}"
        for name, value in now["settings"].items()
        if then.get(name) != value
    ]
    dropped = [key for key in set(map(str, earlier["workloads"])) - set(now["workloads"]) if _is_result(folder, key)]
    if dropped and not changes:
        changes = [
            f"{len(dropped):,} of its workloads, from {earlier['source']}, are not in this input with these flags"
        ]
    if changes:
        raise InputError(
            f"{folder} was made with other settings: {'; '.join(changes)}. "
            "Repeat the first command to resume it, or give another --out"
        )


def _is_result(folder: Path, key: str) -> bool:
    """A workload that failed may be mended or removed; one that is still to do belongs to the earlier sweep."""
    return "error" not in (saved_part(folder, key) or {})


def _shown(setting: object) -> str:
    return (
        "unset" if setting in (None, []) else ",".join(map(str, setting)) if isinstance(setting, list) else str(setting)
    )
