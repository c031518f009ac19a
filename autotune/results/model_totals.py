"""The time of a whole model before and after tuning, from the table of its ops."""

import math
from collections import Counter
from collections.abc import Mapping
from typing import Any

import polars as pl

from autotune.support.listed import listed
from autotune.support.units import duration

LARGE_SHARE = 0.2  # of the priced time. If the other ops may take more, there is no total.
CORRELATION = 0.4  # between the errors of two different ops. Calls of one op all err the same way.

MODEL_SCHEMA: dict[str, Any] = {
    **{f"model_{when}{end}_ns": pl.Float64 for when in ("before", "after") for end in ("", "_low", "_high")},
    **{f"model_speedup{end}": pl.Float64 for end in ("", "_low", "_high")},
    "tuned_share": pl.Float64,  # of model_before_ns
    "unpriced_ops": pl.Int64,  # calls with no predicted time, even where a profile has measured them
    "unpriced": pl.String,  # the names of those that are not measured either, and so are in no total
    "no_total": pl.String,  # why the model's columns are empty
    "tokens_per_s_before": pl.Float64,  # for each user, in device time only
    "tokens_per_s_after": pl.Float64,
    "context_len": pl.Int64,
    "decode_layers": pl.Int64,  # the calls of decode attention in one step
}


def model_cells(ops: pl.DataFrame, tuned: Mapping[str, Any]) -> dict[str, Any]:
    """The columns of `MODEL_SCHEMA` for the ops of one pass. `tuned` is the total of those that were tuned."""
    if ops.is_empty() or not ops["whole_model"].all():
        return {}
    counted = ops.drop_nulls("before_ns")
    missing = ops.filter(pl.col("before_ns").is_null())
    cells: dict[str, Any] = {
        "unpriced_ops": ops.filter(pl.col("predicted_ns").is_null())["count"].sum(),
        "unpriced": _named(missing) or None,
        "context_len": ops["context_len"].max(),
    }
    before_ns, after_ns = _sum(counted, "before_ns"), _sum(counted, "after_ns")
    bound_ns = math.inf if missing["predicted_high_ns"].has_nulls() else _sum(missing, "predicted_high_ns")
    if bound_ns > LARGE_SHARE * before_ns or not before_ns:
        return cells | {"no_total": _why_no_total(before_ns, after_ns)}
    tuned_ns = _sum(counted.filter("tuned"), "before_ns")
    cells |= {"model_before_ns": before_ns, "model_after_ns": after_ns, "model_speedup": before_ns / after_ns}
    cells |= _ranges(counted, tuned, bound_ns) | {"tuned_share": tuned_ns / before_ns}
    if ops["is_decode"].any():
        cells |= {"tokens_per_s_before": 1e9 / before_ns, "tokens_per_s_after": 1e9 / after_ns}
        cells["decode_layers"] = ops.filter("is_decode")["count"].sum()
    return cells


def _why_no_total(before_ns: float, after_ns: float) -> str:
    """What can be said all the same: the other ops only add to both times."""
    known = f"{duration(before_ns)} -> {duration(after_ns)}"
    if after_ns < before_ns:
        known += f", so it gains less than their {before_ns / after_ns:.2f}x"
    return f"The model has no total. Its priced ops take {known}. The ops that are not priced may be a large part."


def _ranges(counted: pl.DataFrame, tuned: Mapping[str, Any], bound_ns: float) -> dict[str, float]:
    """The speed-up is least where the tuned ops gain least and the others take longest."""
    low_ns, high_ns = _interval(counted)
    others_low_ns, others_high_ns = _interval(counted.filter(~pl.col("tuned")))
    tuned_ns = _sum(counted.filter("tuned"), "before_ns")

    def speedup(others_ns: float, saved_ns: float | None) -> float:
        return (tuned_ns + others_ns) / (tuned_ns + others_ns - (saved_ns or 0))

    ends_ns = others_low_ns, others_high_ns + bound_ns
    after_ns = _sum(counted, "after_ns")
    after_low_ns, after_high_ns = _interval(counted, "after_ns")
    if counted.filter("tuned")["measured_ns"].count() and tuned["saved_ns"] is not None:  # only the gain is in doubt
        after_low_ns = min(after_low_ns, after_ns + tuned["saved_ns"] - tuned["saved_high_ns"])
        after_high_ns = max(after_high_ns, after_ns + tuned["saved_ns"] - tuned["saved_low_ns"])
    return {
        "model_before_low_ns": low_ns,
        "model_before_high_ns": high_ns + bound_ns,
        "model_after_low_ns": after_low_ns,
        "model_after_high_ns": after_high_ns + bound_ns,
        "model_speedup_low": min(speedup(each, tuned["saved_low_ns"]) for each in ends_ns),
        "model_speedup_high": max(speedup(each, tuned["saved_high_ns"]) for each in ends_ns),
    }


def _interval(ops: pl.DataFrame, time: str = "before_ns") -> tuple[float, float]:
    """The ends of the time of these ops together. A measured time is certain."""
    predicted = ops.filter(pl.col("measured_ns").is_null(), pl.col("predicted_ns") > 0)

    def reach(end: str) -> float:
        gaps = pl.col("count") * pl.col(time) * (pl.col(end) / pl.col("predicted_ns") - 1).abs()
        by_op = predicted.group_by("op", maintain_order=True).agg(gap=gaps.sum())["gap"].to_list()
        return math.sqrt(CORRELATION * sum(by_op) ** 2 + (1 - CORRELATION) * sum(gap**2 for gap in by_op))

    total_ns = _sum(ops, time)
    return total_ns - reach("predicted_low_ns"), total_ns + reach("predicted_high_ns")


def _sum(ops: pl.DataFrame, column: str) -> float:
    return float((ops["count"] * ops[column]).sum())


def _named(ops: pl.DataFrame) -> str:
    """The ops with their calls, those that may take longest first."""
    calls: Counter[str] = Counter()
    longest_first = ops.sort(pl.col("count") * pl.col("predicted_high_ns"), descending=True, maintain_order=True)
    for op, count in longest_first.select("op", "count").iter_rows():
        calls[op] += count
    return listed([op if count == 1 else f"{op} ({count:,} calls)" for op, count in calls.items()])
