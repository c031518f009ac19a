"""A model's layers with their counts, and the totals of those that run together."""

import polars as pl

from autotune.reports.blocks import Record
from autotune.store.folders import Folder

MODEL = ("run", "device", "scenario")  # rows that differ in these are alternatives, and are never added up
_PLACEMENT = pl.concat_str("a_memory", "b_memory", "out_memory", separator=" ")


def layers(folder: Folder) -> pl.DataFrame:
    """A row for each tuned layer. Totals are for `count` calls, and compare prediction with prediction."""
    baselines = (
        folder.candidates(pl.col("role").is_in(["ran", "default"]))
        .group_by("workload_id", baseline="role")
        .agg(baseline_extrapolated=pl.col("extrapolated").max(), baseline_placement=_PLACEMENT.first())
    )
    count, total = pl.col("count"), pl.col("total_ns")
    return (
        folder.uses.filter(pl.col("status") == "tuned")
        .drop("status", "error")
        .join(folder.winners, on="workload_id", maintain_order="left")
        .join(baselines, on=["workload_id", "baseline"], how="left", maintain_order="left")
        .with_row_index("layer")
        .with_columns(
            run=pl.lit(folder.label),
            device=_device_label(folder.winners),
            total_ns=count * pl.col("predicted_ns"),
            baseline_total_ns=count * pl.col("baseline_ns"),
            measured_total_ns=count * pl.col("measured_ns"),
            speedup=pl.col("baseline_ns") / pl.col("predicted_ns"),
            moves_tensors=(pl.col("baseline_placement") != _PLACEMENT).cast(pl.Int64),
        )
        .drop("baseline_placement")
        .with_columns(
            saved_ns=pl.col("baseline_total_ns") - total, time_share=(total / total.sum().over(MODEL)).fill_nan(None)
        )
    )


def _device_label(winners: pl.DataFrame) -> pl.Expr:
    """The board, with those overrides that tell its rows apart. Reserved L1 varies within one model, so is not one."""
    units = {"device_grid": "", "clock_mhz": " MHz"}
    varied = [name for name in units if winners.n_unique(["board", name]) > winners.n_unique("board")]
    overrides = [pl.col(name).cast(pl.String).str.strip_suffix(".0") + units[name] for name in varied]
    return pl.concat_str("board", *overrides, separator=" ")


def totals(layers: pl.DataFrame) -> pl.DataFrame:
    """A row for each model. A layer with no baseline saves nothing; the interval takes all errors to go one way."""
    count, measured = pl.col("count"), pl.col("measured_total_ns")
    return (
        layers.group_by(MODEL, maintain_order=True)
        .agg(
            layers=pl.len(),
            calls=count.sum(),
            predicted_ns=pl.col("total_ns").sum(),
            predicted_low_ns=(count * pl.col("predicted_low_ns")).sum(),
            predicted_high_ns=(count * pl.col("predicted_high_ns")).sum(),
            extrapolated=pl.col("extrapolated").max(),
            baseline_ns=pl.coalesce("baseline_total_ns", "total_ns").sum(),
            baseline_extrapolated=pl.col("baseline_extrapolated").max(),
            saved_ns=pl.col("saved_ns").sum(),
            measured_ns=pl.when(measured.count() > 0).then(measured.sum()),
            layers_measured=measured.count(),
        )
        .with_columns(speedup=(pl.col("baseline_ns") / pl.col("predicted_ns")).fill_nan(None))
    )


def term_totals(folder: Folder, layers: pl.DataFrame) -> pl.DataFrame:
    """Each model's predicted time by cycle term, the largest first."""
    terms = folder.candidates(pl.col("role") == "best").select("workload_id", "terms").explode("terms")
    cycles = pl.col("terms").struct.field("cycles")
    return (
        layers.join(terms, on="workload_id", maintain_order="left")
        .group_by(*MODEL, pl.col("terms").struct.field("name").alias("term"), maintain_order=True)
        .agg(predicted_ns=(cycles * pl.col("count") * 1000 / pl.col("clock_mhz")).sum())
        .filter(pl.col("predicted_ns") > 0)
        .with_columns(time_share=pl.col("predicted_ns") / pl.col("predicted_ns").sum().over(MODEL))
        .sort("predicted_ns", descending=True, maintain_order=True)
    )


def model_name(total: Record, *, with_run: bool) -> str:
    return ", ".join(total[name] for name in MODEL if total[name] and (with_run or name != "run"))


def of_model(frame: pl.DataFrame, total: Record) -> pl.DataFrame:
    """The rows that belong to one row of `totals`."""
    return frame.filter(pl.col(name).eq_missing(pl.lit(total[name], pl.String)) for name in MODEL)
