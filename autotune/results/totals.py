"""The one sum of a model's layers, behind every screen, report and page."""

import polars as pl

from autotune.model.nodes import UNTRACED
from autotune.results.model_totals import MODEL_SCHEMA, model_cells
from autotune.tables.frames import total

DEVICE = ("board", "device_grid", "clock_mhz")
_PER_CALL = ("before_ns", "after_ns", "alone_ns", "move_ns")
_SUMMED = (*_PER_CALL, "saved_ns", "saved_low_ns", "saved_high_ns", "weight_bytes_saved")
_ZERO_IF_IDLE = (*_SUMMED, "baseline_ns", "predicted_ns", "layers_measured")


def totals_of(layers: pl.DataFrame, best: pl.DataFrame, ops: pl.DataFrame) -> pl.DataFrame:
    """A row for each scenario and device: the total of its tuned ops, and beside it that of the whole model.

    A phase with no tuned call has a row too, unless it is only what a script does between its traces.
    """
    tuned, keys = _tuned_totals(layers, best), ("scenario", *DEVICE)
    passes = ops.partition_by(keys, as_dict=True)
    phases = ops.filter(pl.col("scenario") != UNTRACED, "whole_model").select(keys).unique(maintain_order=True)
    if (idle := phases.join(tuned, on=keys, how="anti", maintain_order="left")).height:
        tuned = pl.concat([tuned, idle.with_columns(**dict.fromkeys(_ZERO_IF_IDLE, 0))], how="diagonal_relaxed")
    rows = [model_cells(passes.get(tuple(row[key] for key in keys), ops.clear()), row) for row in tuned.to_dicts()]
    return tuned.hstack([pl.Series(name, [row.get(name) for row in rows], kind) for name, kind in MODEL_SCHEMA.items()])


def _tuned_totals(layers: pl.DataFrame, best: pl.DataFrame) -> pl.DataFrame:
    """The tuned ops of one model run before and after, for each scenario and device, with the moves that picks add.

    A layer that has a measured time counts at that, less its predicted share. The range takes all errors to go one
    way. `alone_ns` is the time with no edit. `baseline_ns` and `predicted_ns` are the times before and after.
    """
    count, before_ns = pl.col("count"), pl.col("before_ns")
    return (
        layers.select("workload_id", "scenario", "count", "measured_ns", *_SUMMED)
        .filter(count > 0)
        .join(best.select("workload_id", *DEVICE), on="workload_id", maintain_order="left")
        .with_columns(pl.col(_PER_CALL) * count)
        .group_by("scenario", *DEVICE, maintain_order=True)
        .agg(**{name: total(name) for name in _SUMMED}, layers_measured=pl.col("measured_ns").count())
        .with_columns(
            baseline_ns=before_ns,
            predicted_ns=pl.col("after_ns"),
            speedup=before_ns / pl.col("after_ns"),
            speedup_low=before_ns / (before_ns - pl.col("saved_low_ns")),
            speedup_high=before_ns / (before_ns - pl.col("saved_high_ns")),
            alone_speedup=before_ns / pl.col("alone_ns"),
        )
    )
