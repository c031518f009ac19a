"""A model's layers with their counts, and the totals of those that run together."""

from collections.abc import Iterable

import polars as pl

from autotune.results.folders import Folder
from autotune.results.migration import IGNORES_MOVES
from autotune.tables import frames
from autotune.views.figures import Record, shape

MODEL = ("run", "device", "scenario")  # rows that differ in these are alternatives, and are never added up
SHAPE = ("m", "k", "n", "batch", "b_batched", "experts", "op", "heads", "q_len", "kv_len", "head_dim")
BASELINE_ROLES = ("ran", "guessed", "default")


def layers(folder: Folder) -> pl.DataFrame:
    """A row for each tuned layer. Totals are for `count` calls. Savings are the stored ones, which pay for moves."""
    placement = pl.concat_str("a_memory", "b_memory", "out_memory", separator=" ")
    baselines = (
        folder.candidates(pl.col("role").is_in(BASELINE_ROLES))
        .group_by("workload_id", is_default=pl.col("role") == "default")
        .agg(baseline_placement=placement.first())
    )
    shapes = [shape(row) for row in folder.winners.select(SHAPE).iter_rows(named=True)]
    winners = folder.winners.drop("move_ns").with_columns(shape=pl.Series(shapes, dtype=pl.String))
    count, after = pl.col("count"), pl.col("after_total_ns")
    kept_ns = pl.when(pl.col("changed") == 0).then("baseline_ns")
    return (
        _repeats_joined(folder.uses)
        .join(winners, on="workload_id", maintain_order="left")
        .with_columns(is_default=pl.col("baseline") == "default")
        .join(baselines, on=["workload_id", "is_default"], how="left", maintain_order="left")
        .with_columns(
            **model_labels(folder),
            title=pl.coalesce("name", "shape"),
            is_measured=pl.col("measured_ns").eq_missing(pl.col("before_ns")),
            call_ns=pl.coalesce(kept_ns, pl.col("predicted_ns") + pl.col("move_ns").fill_null(0)),
            total_ns=count * pl.col("predicted_ns"),
            baseline_total_ns=count * pl.col("baseline_ns"),
            measured_total_ns=count * pl.col("measured_ns"),
            before_total_ns=count * pl.col("before_ns"),
            after_total_ns=count * pl.col("after_ns"),
            moves_tensors=(pl.col("baseline_placement") != placement).cast(pl.Int64),
        )
        .drop("baseline_placement", "is_default")
        .with_columns(
            **_speedups(pl.col("before_total_ns")),
            speedup=pl.when(pl.col("baseline").is_not_null()).then(pl.col("before_ns") / pl.col("after_ns")),
            has_unpaid_moves=IGNORES_MOVES & (pl.col("moves_tensors") == 1),
            time_share=(after / after.sum().over(MODEL)).fill_nan(None),
        )
    )


def _repeats_joined(uses: pl.DataFrame) -> pl.DataFrame:
    """The tuned rows as layers, numbered in `layer`, to which `fed_by` then refers.

    A capture has a row for each call. Those from one line that were tuned alike are one layer.
    """
    same = ("workload_id", "name", "scenario", "place", "before_ns", "after_ns", "moves", "hands_on", "fallback")
    sums = {
        name: frames.total(name)
        for name in ("count", "saved_ns", "saved_low_ns", "saved_high_ns", "weight_bytes_saved")
    }
    joined = (
        uses.with_row_index("row")
        .filter(pl.col("status") == "tuned")
        .group_by(same, maintain_order=True)
        .agg(
            pl.exclude(*same, *sums, "row", "fed_by", "l1_used_bytes").first(),
            "row",
            pl.col("fed_by").explode().drop_nulls(),
            pl.max("l1_used_bytes"),
            **sums,
        )
        .with_row_index("layer")
    )
    layer_of = {row: layer for layer, rows in joined.select("layer", "row").iter_rows() for row in rows}
    sources = [sorted({layer_of[row] for row in rows if row in layer_of}) for rows in joined["fed_by"].to_list()]
    return joined.drop("row", "status", "error").with_columns(fed_by=pl.Series(sources, dtype=pl.List(pl.Int64)))


def _speedups(before_ns: pl.Expr) -> dict[str, pl.Expr]:
    """The range of a speed-up, from that of its saving."""
    ratios = {end: before_ns / (before_ns - pl.col(f"saved_{end}_ns")) for end in ("low", "high")}
    return {f"speedup_{end}": pl.when(ratio.is_finite()).then(ratio) for end, ratio in ratios.items()}


def model_labels(folder: Folder) -> dict[str, pl.Expr]:
    """The columns `run` and `device` for a folder's rows. A device is a board, with the overrides that vary."""
    winners, units = folder.winners, {"device_grid": "", "clock_mhz": " MHz"}
    varied = [name for name in units if winners.n_unique(["board", name]) > winners.n_unique("board")]
    overrides = [pl.col(name).cast(pl.String).str.strip_suffix(".0") + units[name] for name in varied]
    return {"run": pl.lit(folder.label), "device": pl.concat_str("board", *overrides, separator=" ")}


def labelled_totals(folder: Folder, layers: pl.DataFrame) -> pl.DataFrame:
    """The folder's totals, each with its labels and what it counts. A model whose counts are all 0 takes no time."""
    counts = layers.group_by(MODEL, maintain_order=True).agg(
        layers=pl.len(), calls=pl.sum("count"), measured_ns=frames.total("measured_total_ns")
    )
    return counts.join(
        folder.totals.with_columns(**model_labels(folder)),
        on=MODEL,
        how="left",
        nulls_equal=True,
        maintain_order="left",
    ).with_columns(
        pl.col("before_ns", "after_ns", "saved_ns").fill_null(0),
        pl.when(pl.col("^speedup.*$").is_finite()).then(pl.col("^speedup.*$")),
        has_change_list=folder.changes.height > 0,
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


def model_name(row: Record, parts: Iterable[str] = MODEL) -> str:
    return ", ".join(row[name] for name in parts if row[name])


def of_model(frame: pl.DataFrame, total: Record) -> pl.DataFrame:
    """The rows that belong to one row of `totals`."""
    return frame.filter(pl.col(name).eq_missing(pl.lit(total[name], pl.String)) for name in MODEL)
