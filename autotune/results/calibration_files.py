"""Calibration files."""

import json
from pathlib import Path

from autotune.support.files import read_stored, write_text
from cost_models.cycles.calibration import SHIPPED, Calibration

MAX_CALIBRATION_BYTES = 2**20


def load_calibration(source: Calibration | Path | str | None) -> Calibration:
    """The calibration that `--calibration` names; the shipped one for None."""
    if source is None:
        return SHIPPED
    if isinstance(source, Calibration):
        return source
    stored = read_stored(Path(source), remedy="make one with `autotune calibrate`", max_bytes=MAX_CALIBRATION_BYTES)
    return Calibration.from_json(stored, source=source, defaults=SHIPPED.constants)


def save_calibration(calibration: Calibration, path: Path, *, seed: int) -> None:
    """`seed` is the one that dealt the shapes into folds."""
    stored = {"calibration": calibration.identity, "seed": seed, **calibration.to_json()}
    write_text(path, json.dumps(stored, indent=2) + "\n")
