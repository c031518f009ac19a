"""Calibrations as files."""

from pathlib import Path

from cost_models.calibration import SHIPPED, Calibration
from cost_models.errors import InputError


def load_calibration(source: Calibration | Path | str | None) -> Calibration:
    """The calibration that `--calibration` names; the shipped one for None."""
    if source is None:
        return SHIPPED
    if isinstance(source, Calibration):
        return source
    raise InputError(f"{source} is not a calibration file")
