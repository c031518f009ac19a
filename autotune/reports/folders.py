"""The folder of a run or a sweep, opened so that the two look alike."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from autotune.readers.listing import ProfiledTime
from autotune.store.result_tables import BEST_FILE, CANDIDATES_FILE, TRIALS_FILE, scan_stored
from autotune.store.run_folder import SWEEP_FILE
from autotune.sweeps.folder import LAYERS_FILE
from autotune.sweeps.savings import LAYER_SCHEMA
from autotune.sweeps.stored import read_sweep
from autotune.tables import columns
from autotune.tables.frames import schema_of
from autotune.tables.rows import MAX_COUNT
from cost_models.errors import InputError

MAX_FOLDERS = 16

Schema = Mapping[str, Any]

_CONFIG: Schema = {
    "workload_id": pl.Int64,
    **schema_of((*columns.DEVICE, columns.BOARD_DEFINITION, *columns.WORKLOAD, *columns.PLAN, *columns.RESULT)),
    "calibration": pl.String,
    "seed": pl.Int64,
}
_CANDIDATE: Schema = {
    **_CONFIG,
    "role": pl.String,
    "a_bytes_moved": pl.Float64,
    "b_bytes_moved": pl.Float64,
    "terms": pl.List(pl.Struct({"name": pl.String, "cycles": pl.Float64})),
}
_TRIAL: Schema = {"workload_id": pl.Int64, "trial": pl.Int64, "family": pl.String, "predicted_ns": pl.Float64}
_LAYER: Schema = {name: kind for name, kind in LAYER_SCHEMA.items() if name not in ("predicted_ns", "saved_ns")}

_OPTIONAL = {
    "board_definition",
    "a_shard_cores",
    "a_shard_grid",
    "reason",
    "hazard",
    "warning",
    "default_ns",
    "speedup",
}
_IS_WHOLE = pl.all_horizontal(
    pl.col(name for name in _CONFIG if name not in _OPTIONAL).is_not_null(),
    pl.col("predicted_ns", "clock_mhz", "m", "k", "n", "batch") >= 1,
)


@dataclass(frozen=True, kw_only=True)
class Folder:
    """`winners` has a row for each workload, with its `number` from 1; `uses` has one for each layer of the input."""

    path: Path
    label: str
    winners: pl.DataFrame
    uses: pl.DataFrame
    notes: tuple[str, ...] = ()
    profiled: ProfiledTime | None = None

    @property
    def left_out(self) -> pl.DataFrame:
        """The layers that failed, or that a profile has and the model does not cover."""
        rows = self.uses.filter(pl.col("status") != "tuned")
        return rows.select(pl.lit(self.label).alias("run"), "name", "scenario", "place", "status", "error")

    def candidates(self, wanted: pl.Expr) -> pl.DataFrame:
        term = pl.element().struct
        is_term = term.field("cycles").is_finite().fill_null(False) & term.field("name").is_not_null()
        is_whole = _IS_WHOLE & pl.col("role", "a_bytes_moved", "b_bytes_moved").is_not_null()
        return self._rows(CANDIDATES_FILE, _CANDIDATE, wanted, is_whole & pl.col("terms").list.eval(is_term).list.all())

    def trials(self, wanted: pl.Expr) -> pl.DataFrame:
        return self._rows(TRIALS_FILE, _TRIAL, wanted, pl.col("trial", "family").is_not_null())

    def _rows(self, name: str, schema: Schema, wanted: pl.Expr, is_whole: pl.Expr) -> pl.DataFrame:
        if self.winners.is_empty():
            return pl.DataFrame(schema=schema)
        return _checked(scan_stored(self.path / name).filter(wanted), self.path / name, schema, is_whole)


def damaged(path: Path) -> InputError:
    return InputError(f"{path} is damaged or was edited; run the tuning again")


def _checked(table: pl.LazyFrame, path: Path, schema: Schema, is_whole: pl.Expr) -> pl.DataFrame:
    try:
        rows = table.select(pl.col(name).cast(kind) for name, kind in schema.items()).collect()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
        raise damaged(path) from None
    is_sound = pl.all_horizontal(is_whole, pl.col(pl.Float64).is_finite().fill_null(True))
    if not rows.select(is_sound.fill_null(False).all()).item():
        raise damaged(path)
    return rows


def open_folders(paths: Sequence[Path]) -> list[Folder]:
    if not 1 <= len(paths) <= MAX_FOLDERS:
        raise InputError(f"a report takes 1 to {MAX_FOLDERS} folders of `autotune run` or `sweep`, not {len(paths)}")
    for path in paths:
        if not path.is_dir():
            problem = "is a file" if path.exists() else "does not exist"
            raise InputError(f"{path} {problem}; name the --out folder of `autotune run` or `autotune sweep`")
    return [_open(path, label) for path, label in zip(paths, _labels(paths), strict=True)]


def _labels(paths: Sequence[Path]) -> list[str]:
    """Each folder's name, with as many of its parents as tell it from the others."""
    places = [Path(os.fsencode(path.resolve()).decode(errors="replace")).parts for path in paths]
    for depth in range(1, max(map(len, places)) + 1):
        labels = [Path(*parts[-depth:]).as_posix() for parts in places]
        if len(set(labels)) == len(labels):
            return labels
    raise InputError("the same folder is named twice; name each once")


def _open(path: Path, label: str) -> Folder:
    sweep = read_sweep(path) if (path / SWEEP_FILE).exists() else None
    best = sweep.best.lazy() if sweep else scan_stored(path / BEST_FILE)
    is_empty = sweep and sweep.best.is_empty()
    winners = _checked(
        pl.LazyFrame(schema=_CONFIG) if is_empty else best,
        path / BEST_FILE,
        _CONFIG,
        _IS_WHOLE & pl.col("workload_id").is_unique(),
    )
    is_tuned = pl.col("workload_id").is_in(winners["workload_id"].to_list()) & pl.col("count").is_between(0, MAX_COUNT)
    uses = _checked(
        sweep.layers.lazy() if sweep else _sole_use(best),
        path / (LAYERS_FILE if sweep else BEST_FILE),
        _LAYER,
        pl.when(pl.col("status") == "tuned").then(is_tuned).otherwise(pl.col("status", "error").is_not_null()),
    )
    return Folder(
        path=path,
        label=label,
        winners=winners.with_row_index("number", offset=1),
        uses=uses,
        notes=sweep.notes if sweep else (),
        profiled=sweep.profiled if sweep else None,
    )


def _sole_use(best: pl.LazyFrame) -> pl.LazyFrame:
    """A run's row as a sweep would list it."""
    return best.with_columns(
        **{name: pl.lit(None) for name in ("scenario", "place", "error", "baseline_problem", "measured_ns")},
        status=pl.lit("tuned"),
        baseline=pl.when(pl.col("default_ns").is_not_null()).then(pl.lit("default")),
        baseline_ns="default_ns",
    )
