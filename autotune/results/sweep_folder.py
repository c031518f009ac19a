"""A sweep's folder: who may use it, and what it was made with."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from autotune.results.layer_table import LAYERS_FILE
from autotune.results.op_table import OPS_FILE
from autotune.results.parts import PARTS_FOLDER, saved_part
from autotune.results.result_tables import BEST_FILE, CANDIDATES_FILE, TRIALS_FILE
from autotune.results.run_folder import LOCK_FILE, RESULT_FILE, SWEEP_FILE
from autotune.support.files import locked, read_stored, write_bytes, write_text
from cost_models.errors import InputError
from cost_models.versions import FORMAT_VERSION

LOOKUP_FILE = "tuned_matmuls.py"
CHANGE_LIST_FILE = "changes.md"
PATCH_FILE = "changes.patch"

_OURS = (
    BEST_FILE,
    CANDIDATES_FILE,
    TRIALS_FILE,
    LAYERS_FILE,
    OPS_FILE,
    LOOKUP_FILE,
    CHANGE_LIST_FILE,
    PATCH_FILE,
    PARTS_FOLDER,
)


class Manifest(msgspec.Struct, kw_only=True):
    """What sweep.json says of the sweep in its folder."""

    format_version: int = FORMAT_VERSION
    calibration: str
    seed: int
    source: str
    notes: list[str]
    profiled: dict[str, float] | None = None  # the fields of a `ProfiledTime`
    settings: dict[str, Any]
    workloads: list[str]  # the key of each job
    keep: list[str] = []
    only: list[str] = []
    rows_up_to: int | None = None
    replay: dict[str, Any] | None = None  # the fields of a `Replayed`
    script: dict[str, Any] | None = None  # the fields of a capture's `ScriptFacts`


@contextmanager
def claimed(folder: Path, manifest: Manifest, *, budget_may_grow: bool = False) -> Iterator[None]:
    """Hold `folder` for the sweep that `manifest` describes, or refuse. The lock ends with its process.

    With `budget_may_grow`, the searches are stored elsewhere, and a larger budget takes them further.
    """
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; give --out a folder")
    _refuse_other_results(folder)
    busy = f"{folder} is in use by another sweep; wait for it to end, or give another --out"
    with locked(folder / LOCK_FILE, busy=busy):
        if (folder / SWEEP_FILE).exists():
            earlier = read_manifest(folder)
            now = msgspec.convert(json.loads(_text(manifest)), Manifest)  # as it would be read again
            _refuse_other_model(folder, earlier, now)
            has_grown = budget_may_grow and now.settings["budget"] > earlier.settings["budget"]
            if has_grown:
                earlier.settings["budget"] = now.settings["budget"]
            _refuse_other_settings(folder, earlier, now)
            if has_grown:
                shutil.rmtree(folder / PARTS_FOLDER, ignore_errors=True)
        write_manifest(folder, manifest)
        yield


def write_manifest(folder: Path, manifest: Manifest) -> None:
    write_text(folder / SWEEP_FILE, _text(manifest))


def _text(manifest: Manifest) -> str:
    return json.dumps(msgspec.structs.asdict(manifest), indent=2) + "\n"


def save_patch(folder: Path, patch: bytes) -> None:
    """An empty one leaves no file, since `git apply` refuses that."""
    if patch:
        write_bytes(folder / PATCH_FILE, patch)
    else:
        (folder / PATCH_FILE).unlink(missing_ok=True)


def read_manifest(folder: Path) -> Manifest:
    path, remedy = folder / SWEEP_FILE, "sweep into another folder"
    try:
        return msgspec.convert(read_stored(path, remedy=remedy), Manifest)
    except msgspec.ValidationError:
        raise InputError(f"{path} is damaged, or autotune did not write it; {remedy}") from None


def _refuse_other_results(folder: Path) -> None:
    if (folder / RESULT_FILE).exists():
        raise InputError(f"{folder} holds the result of `autotune run`; give the sweep a folder of its own")
    taken = [name for name in _OURS if (folder / name).exists()]
    if taken and not (folder / SWEEP_FILE).exists():
        raise InputError(f"{folder} is not a sweep's folder, and its {taken[0]} would be lost; give another --out")


def _refuse_other_model(folder: Path, earlier: Manifest, now: Manifest) -> None:
    """Times that two cost models predicted cannot be ranked or added up together."""
    then, today = earlier.settings, now.settings
    if (earlier.format_version, then.get("version")) != (now.format_version, today["version"]):
        cause, way_back = "another release of autotune, whose model had other constants", "that release"
    elif then.get("calibration") != today["calibration"]:
        cause = f"other constants (calibration was {then.get('calibration')} and is now {today['calibration']})"
        way_back = "the same --calibration"
    else:
        return
    raise InputError(
        f"{folder} was made with {cause}. `autotune report {folder}` still shows what it saved. "
        f"Give another --out to tune with today's constants, or resume it with {way_back}"
    )


def _refuse_other_settings(folder: Path, earlier: Manifest, now: Manifest) -> None:
    """More workloads are welcome. Fewer, or other ones, would drop results from the tables."""
    then = earlier.settings
    changes = [
        f"{name} was {_shown(then[name])} and is now {_shown(value)}"
        for name, value in now.settings.items()
        if then.get(name, value) != value
    ]
    dropped = [key for key in set(earlier.workloads) - set(now.workloads) if _is_result(folder, key)]
    if dropped and not changes:
        changes = [f"{len(dropped):,} of its workloads, from {earlier.source}, are not in this input with these flags"]
    if changes:
        raise InputError(
            f"{folder} was made with other settings: {'; '.join(changes)}. "
            "Repeat the first command to resume it, or give another --out"
        )


def _is_result(folder: Path, key: str) -> bool:
    """A workload that failed may be mended or removed; one that is still to do belongs to the earlier sweep."""
    return not ((part := saved_part(folder, key)) and part.error)


def _shown(setting: object) -> str:
    if setting in (None, []):
        return "unset"
    return ",".join(map(str, setting)) if isinstance(setting, list) else str(setting)
