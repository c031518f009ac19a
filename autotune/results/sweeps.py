"""A finished sweep, read from its folder."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl
from polars import selectors

from autotune.model.listing import ProfiledTime
from autotune.results.layer_table import LAYERS_FILE
from autotune.results.migration import scan_stored, stored_changes, stored_ops
from autotune.results.result_tables import BEST_FILE
from autotune.results.sweep_folder import LOOKUP_FILE, read_manifest
from autotune.results.totals import totals_of
from cost_models.errors import InputError
from cost_models.versions import FORMAT_VERSION


class Replayed(NamedTuple):
    """How a captured script ran on the mock device with the tuned module, the last time."""

    status: str  # passed, failed, not checked or not run
    hits: int
    misses: int
    rounds: int  # each after the first follows a failure
    note: str | None


@dataclass(frozen=True, kw_only=True)
class Sweep:
    """`best` has a row for each distinct workload, the greatest saving first; `layers` one for each input row."""

    folder: Path
    source: str
    settings: dict[str, Any]
    notes: tuple[str, ...]
    profiled: ProfiledTime | None  # only of a profile
    best: pl.DataFrame
    layers: pl.DataFrame
    changes: pl.DataFrame  # a row for each call that changes or is worth measuring
    ops: pl.DataFrame  # a row for each distinct device op of each scenario
    replay: Replayed | None = None  # only of a capture

    @property
    def failed(self) -> pl.DataFrame:
        """The layers that could not be read or tuned; `error` says why."""
        return self.layers.filter(pl.col("status") == "failed")

    @property
    def skipped(self) -> pl.DataFrame:
        """A profile's matmuls that are not modelled; `error` says why."""
        return self.layers.filter(pl.col("status") == "skipped")

    @property
    def lookup_module(self) -> Path:
        return self.folder / LOOKUP_FILE

    @cached_property
    def totals(self) -> pl.DataFrame:
        """One model run before and after, for each scenario and device."""
        return totals_of(self.layers, self.best, self.ops)

    def to_json(self) -> dict[str, Any]:
        """What `--json` prints."""
        reasons = ["place", "name", "error"]
        return {
            "format_version": FORMAT_VERSION,
            "calibration": self.settings["calibration"],
            "seed": self.settings["seed"],
            "source": self.source,
            "folder": str(self.folder),
            "lookup_module": str(self.lookup_module),
            "settings": self.settings,
            "notes": list(self.notes),
            "profiled": self.profiled._asdict() | {"matmul_share": self.profiled.matmul_share}
            if self.profiled
            else None,
            "replay": self.replay and self.replay._asdict() | {"passed": self.replay.status == "passed"},
            "totals": self.totals.to_dicts(),
            "changes": self.changes.to_dicts(),
            "best": json.loads(self.best.select(~selectors.binary()).write_json()),
            "failed": self.failed[reasons].to_dicts(),
            "skipped": self.skipped[reasons].to_dicts(),
        }


def read_sweep(folder: Path | str) -> Sweep:
    folder = Path(folder)
    manifest = read_manifest(folder)
    if not (folder / BEST_FILE).exists():
        raise InputError(f"the sweep in {folder} has not finished; repeat its command to resume it")
    return Sweep(
        folder=folder,
        source=manifest.source,
        settings=manifest.settings,
        notes=tuple(manifest.notes),
        profiled=ProfiledTime(**manifest.profiled) if manifest.profiled else None,
        replay=Replayed(**manifest.replay) if manifest.replay else None,
        best=scan_stored(folder / BEST_FILE).collect(),
        layers=scan_stored(folder / LAYERS_FILE).collect(),
        changes=stored_changes(folder),
        ops=stored_ops(folder),
    )
