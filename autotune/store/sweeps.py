"""A finished sweep, read from its folder."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl
from polars import selectors

from autotune.readers.listing import ProfiledTime
from autotune.store.layer_table import LAYERS_FILE
from autotune.store.migration import scan_stored
from autotune.store.result_tables import BEST_FILE
from autotune.store.sweep_folder import LOOKUP_FILE, read_manifest
from cost_models.errors import InputError
from cost_models.versions import FORMAT_VERSION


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

    @property
    def totals(self) -> pl.DataFrame:
        """The predicted time of one model run, for each scenario and device. A layer with no baseline saves nothing."""
        device = ["board", "device_grid", "clock_mhz"]
        return (
            self.layers.select(
                "workload_id", "scenario", "count", "predicted_ns", pl.coalesce("baseline_ns", "predicted_ns")
            )
            .filter(pl.col("count") > 0)
            .join(self.best[["workload_id", *device]], on="workload_id", maintain_order="left")
            .group_by("scenario", *device, maintain_order=True)
            .agg((pl.col("baseline_ns", "predicted_ns") * pl.col("count")).sum())
            .with_columns(speedup=pl.col("baseline_ns") / pl.col("predicted_ns"))
        )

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
            "totals": self.totals.to_dicts(),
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
        source=manifest["source"],
        settings=manifest["settings"],
        notes=tuple(manifest["notes"]),
        profiled=ProfiledTime(**manifest["profiled"]) if manifest.get("profiled") else None,
        best=scan_stored(folder / BEST_FILE).collect(),
        layers=scan_stored(folder / LAYERS_FILE).collect(),
    )
