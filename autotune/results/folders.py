"""The folder of a run or a sweep, of any format and finished or not, opened so that all look alike."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from autotune.model.listing import ProfiledTime
from autotune.model.picks import PickRole
from autotune.results.layer_table import CHANGE_SCHEMA, CHANGES_FILE, LAYER_SCHEMA, LAYERS_FILE
from autotune.results.migration import CONFIG_COLUMNS, migrated, scan_stored
from autotune.results.op_table import OP_SCHEMA, OPS_FILE
from autotune.results.parts import saved_part
from autotune.results.result_tables import (
    BEST_FILE,
    CANDIDATES_FILE,
    TRIALS_FILE,
    candidate_rows,
    trials_frame,
    winners_frame,
)
from autotune.results.run_folder import RESULT_FILE, SWEEP_FILE, TIMINGS_FILE
from autotune.results.sweep_folder import read_manifest
from autotune.results.sweeps import read_sweep
from autotune.results.totals import totals_of
from autotune.search.knobs import KNOBS
from autotune.tables import columns
from autotune.tables.frames import NESTED_TYPES, frame_of, schema_of
from autotune.tables.rows import MAX_COUNT
from cost_models.attention.call import Attention
from cost_models.errors import InputError

MAX_FOLDERS = 16

Schema = Mapping[str, Any]
Scan = Callable[[str], pl.LazyFrame]  # a table, by the name of its file

_CONFIG: Schema = {
    "workload_id": pl.Int64,
    **schema_of(CONFIG_COLUMNS),
    "findings": NESTED_TYPES["findings"],
    "calibration": pl.String,
    "seed": pl.Int64,
}
_CANDIDATE: Schema = {
    **_CONFIG,
    "role": pl.String,
    "a_bytes_moved": pl.Float64,
    "b_bytes_moved": pl.Float64,
    "terms": NESTED_TYPES["terms"],
}
_TRIAL: Schema = {"workload_id": pl.Int64, "trial": pl.Int64, "family": pl.String, "predicted_ns": pl.Float64}
_LAYER: Schema = {name: kind for name, kind in LAYER_SCHEMA.items() if name != "predicted_ns"}

# What every format has filled in. A column that comes later either has a default or may be empty.
_IS_ATTENTION = pl.col("op").eq_missing(Attention.OP) & pl.col("m").is_null()
_IS_WHOLE_MATMUL = pl.all_horizontal(
    pl.col(column.name for column in (*columns.WORKLOAD, *columns.PLAN) if column.default is not None).is_not_null(),
    pl.col("cfg_line", *(column.name for column in columns.PLAN)).is_not_null(),
    pl.col("m", "k", "n") >= 1,
)
_IS_WHOLE_ATTENTION = pl.all_horizontal(
    pl.col(column.name for column in columns.ATTENTION if column.default is not None).is_not_null(),
    pl.col("heads", "q_len", "head_dim", *(column.name for column in columns.ATTENTION_PLAN)) >= 1,
)
_IS_WHOLE = pl.all_horizontal(
    pl.when(_IS_ATTENTION).then(_IS_WHOLE_ATTENTION).otherwise(_IS_WHOLE_MATMUL),
    pl.col("workload_id", "board", "chip", "device_grid", "l1_reserved_bytes", "calibration", "seed").is_not_null(),
    pl.col("legal", "buffer_bytes", "cores", "extrapolated", "utilisation", "bottleneck").is_not_null(),
    pl.col("predicted_low_ns", "predicted_high_ns").is_not_null(),
    pl.col("predicted_ns", "clock_mhz", "batch") >= 1,
)
_IS_WHOLE_CHANGE = pl.col("status", "name", "workload_id", "count", "settings", "before_ns", "after_ns").is_not_null()
_IS_WHOLE_OP = pl.col("kind", "count", "tuned", "whole_model").is_not_null()


@dataclass(frozen=True, kw_only=True)
class Folder:
    """`winners` has a row for each workload, with its `number` from 1; `uses` has one for each layer of the input."""

    path: Path
    label: str
    winners: pl.DataFrame
    uses: pl.DataFrame
    scan: Scan = field(repr=False)
    notes: tuple[str, ...] = ()
    profiled: ProfiledTime | None = None
    changes: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=CHANGE_SCHEMA))
    ops: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=OP_SCHEMA))

    @cached_property
    def totals(self) -> pl.DataFrame:
        return totals_of(self.uses, self.winners, self.ops)

    @property
    def left_out(self) -> pl.DataFrame:
        """The layers that failed, or that a profile has and the model does not cover."""
        rows = self.uses.filter(pl.col("status") != "tuned")
        return rows.select(pl.lit(self.label).alias("run"), "name", "scenario", "place", "status", "error")

    def candidates(self, wanted: pl.Expr) -> pl.DataFrame:
        term = pl.element().struct
        is_term = term.field("cycles").is_finite().fill_null(False) & term.field("name").is_not_null()
        has_traffic = _IS_ATTENTION | pl.all_horizontal(pl.col("a_bytes_moved", "b_bytes_moved").is_not_null())
        is_whole = _IS_WHOLE & has_traffic & pl.col("role").is_not_null()
        return self._rows(CANDIDATES_FILE, _CANDIDATE, wanted, is_whole & pl.col("terms").list.eval(is_term).list.all())

    def trials(self, wanted: pl.Expr) -> pl.DataFrame:
        """The search's trials, with those of the knobs that this folder's searches have."""
        stored = self.scan(TRIALS_FILE).collect_schema()
        knobs = {name: stored[name] for name in (*KNOBS, "move_ns", "within_bound") if name in stored}
        return self._rows(TRIALS_FILE, {**knobs, **_TRIAL}, wanted, pl.col("trial").is_not_null())

    def _rows(self, name: str, schema: Schema, wanted: pl.Expr, is_whole: pl.Expr) -> pl.DataFrame:
        if self.winners.is_empty():
            return pl.DataFrame(schema=schema)
        return _checked(self.scan(name).filter(wanted), self.path / name, schema, is_whole)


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
    def scan(name: str) -> pl.LazyFrame:
        return scan_stored(path / name)

    if not (path / SWEEP_FILE).exists():
        if (path / TIMINGS_FILE).exists() and not (path / RESULT_FILE).exists():
            raise InputError(
                f"{path} holds the timings of `autotune measure`, and a report is of a run or a sweep; "
                f"tune again with --measured {path}, and report on that"
            )
        return _folder(path, label, scan, scan(BEST_FILE))
    if not (path / BEST_FILE).exists():
        return _unfinished(path, label)
    sweep = read_sweep(path)
    best = pl.LazyFrame(schema=_CONFIG) if sweep.best.is_empty() else sweep.best.lazy()
    return _folder(
        path,
        label,
        scan,
        best,
        sweep.layers.lazy(),
        notes=sweep.notes,
        profiled=sweep.profiled,
        changes=_checked(sweep.changes.lazy(), path / CHANGES_FILE, CHANGE_SCHEMA, _IS_WHOLE_CHANGE),
        ops=_checked(sweep.ops.lazy(), path / OPS_FILE, OP_SCHEMA, _IS_WHOLE_OP),
    )


def _unfinished(path: Path, label: str) -> Folder:
    """The workloads that a stopped sweep has saved. Names and counts reach the folder only at the end."""
    manifest = read_manifest(path)
    found = enumerate(saved_part(path, key) for key in manifest.workloads)
    parts = {at: part for at, part in found if part and not part.error}
    if not parts:
        raise InputError(f"the sweep in {path} has not finished, and has saved no result yet; repeat its command")
    stamp = {"format_version": manifest.format_version, "calibration": manifest.calibration, "seed": manifest.seed}
    winners = {at: pick for at, part in parts.items() for pick in part.picks if PickRole.BEST in pick.roles}
    tables = {
        BEST_FILE: lambda: winners_frame(winners, {at: part.proven for at, part in parts.items()}, stamp),
        CANDIDATES_FILE: lambda: frame_of(
            [row for at, best in winners.items() for row in candidate_rows(at, best, parts[at].picks, stamp)]
        ),
        TRIALS_FILE: lambda: trials_frame({at: part.trials for at, part in parts.items()}, stamp),
    }

    def scan(name: str) -> pl.LazyFrame:
        try:
            return migrated(tables[name]().lazy(), name)
        except (LookupError, TypeError, AttributeError, pl.exceptions.PolarsError):
            raise damaged(path) from None

    note = (
        f"This sweep has not finished: these are the {len(parts):,} of its {len(manifest.workloads):,} workloads "
        "that it saved, each counted once and held against ttnn's default. Repeat its command to go on."
    )
    return _folder(path, label, scan, scan(BEST_FILE), notes=(*manifest.notes, note))


def _folder(
    path: Path, label: str, scan: Scan, best: pl.LazyFrame, layers: pl.LazyFrame | None = None, **about: Any
) -> Folder:
    winners = _checked(best, path / BEST_FILE, _CONFIG, _IS_WHOLE & pl.col("workload_id").is_unique())
    is_tuned = pl.all_horizontal(
        pl.col("workload_id").is_in(winners["workload_id"].to_list()),
        pl.col("count").is_between(0, MAX_COUNT),
        pl.col("before_ns", "after_ns") > 0,
    )
    uses = _checked(
        _sole_uses(best) if layers is None else layers,
        path / (BEST_FILE if layers is None else LAYERS_FILE),
        _LAYER,
        pl.when(pl.col("status") == "tuned").then(is_tuned).otherwise(pl.col("status", "error").is_not_null()),
    )
    numbered = winners.with_row_index("number", offset=1)
    return Folder(path=path, label=label, winners=numbered, uses=uses, scan=scan, **about)


def _sole_uses(best: pl.LazyFrame) -> pl.LazyFrame:
    """Each winner as a sweep would list a row that asks for it once."""
    after_ns = pl.col("predicted_ns").cast(pl.Float64) + pl.col("move_ns").cast(pl.Float64).fill_null(0)
    default_ns = pl.col("default_ns").cast(pl.Float64)
    return migrated(best.with_columns(baseline_ns=default_ns), LAYERS_FILE).with_columns(
        status=pl.lit("tuned"),
        baseline=pl.when(default_ns.is_not_null()).then(pl.lit("default")),
        before_ns=default_ns.fill_null(after_ns),
        after_ns=after_ns,
        saved_ns=default_ns - after_ns,
        saved_low_ns=default_ns - default_ns / pl.col("speedup_low"),
        saved_high_ns=default_ns - default_ns / pl.col("speedup_high"),
        changed=default_ns.ne_missing(after_ns).cast(pl.Int64),
    )
