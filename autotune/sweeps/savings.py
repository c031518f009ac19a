"""What each layer and each workload is predicted to save. Predictions are only ever compared with predictions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from autotune.readers.listing import Listing
from autotune.store.layer_table import LAYER_SCHEMA
from autotune.tables import columns
from autotune.tables.frames import schema_of

_OF_ONE_LAYER = ("place", "status", "error", "baseline_problem", "predicted_ns")


@dataclass(frozen=True, kw_only=True)
class JobFigures:
    """The figures of one job."""

    error: str | None = None
    predicted_ns: float = 0
    default_ns: float | None = None
    ran: tuple[tuple[float, str | None], ...] = ()  # for each of `Job.ran`: its predicted time, and any problem


def layers_table(
    listing: Listing, uses: Sequence[Mapping[str, Any]], outcomes: Sequence[JobFigures], stamp: Mapping[str, Any]
) -> pl.DataFrame:
    """A row for each row of the input, with the columns that are not the vocabulary's passed through."""
    scenarios = listing.table.get_column("scenario", default=pl.Series([None] * len(uses)))
    rows = [
        {**use, "scenario": None if scenario is None else str(scenario)} | _figures(use, outcomes)
        for use, scenario in zip(uses, scenarios, strict=True)
    ]
    ours = {*LAYER_SCHEMA, *stamp, *columns.COLUMNS, "names"}
    passed = [column for column in listing.table if column.name not in ours]
    skipped = [
        {"name": name, "place": place, "status": "skipped", "error": why} for place, name, why in listing.unusable
    ]
    tables = [pl.DataFrame(rows, schema=LAYER_SCHEMA).hstack(passed), pl.DataFrame(skipped, schema=LAYER_SCHEMA)]
    stamps = [pl.Series(name, [value] * (len(rows) + len(skipped))) for name, value in stamp.items()]
    return pl.concat(tables, how="diagonal").hstack(stamps)


def _figures(use: Mapping[str, Any], outcomes: Sequence[JobFigures]) -> dict[str, Any]:
    outcome = JobFigures(error=use["error"]) if use["error"] else outcomes[use["workload_id"]]
    if outcome.error:
        return {"status": "failed", "error": outcome.error}
    has_config = use["ran_index"] is not None
    baseline_ns, problem = outcome.ran[use["ran_index"]] if has_config else (outcome.default_ns, None)
    return {
        "status": "tuned",
        "baseline": "ran" if has_config else "default" if baseline_ns else None,
        "baseline_ns": baseline_ns,
        "baseline_problem": problem,
        "predicted_ns": outcome.predicted_ns,
        "before_ns": baseline_ns or outcome.predicted_ns,
        "after_ns": outcome.predicted_ns,
        "saved_ns": baseline_ns and use["count"] * (baseline_ns - outcome.predicted_ns),
    }


def best_table(winners: pl.DataFrame | None, layers: pl.DataFrame) -> pl.DataFrame:
    """A row for each tuned workload, the greatest saving first. Of its layers' other cells, the first's stand."""
    if winners is None:
        winners = pl.DataFrame(schema={"workload_id": pl.Int64} | schema_of(columns.COLUMNS.values()))
    winners = winners.drop("name", "count")
    merged = {
        "name": pl.col("name").drop_nulls().first(),
        "names": pl.col("name").drop_nulls().unique(maintain_order=True),
        "count": pl.col("count").sum(),
        "baseline_ns": _per_call("baseline_ns"),
        "saved_ns": pl.when(pl.col("saved_ns").count() > 0).then(pl.col("saved_ns").sum()),
        "measured_ns": _per_call("measured_ns"),
    }
    others = [name for name in layers.columns if name not in {*merged, *winners.columns, *_OF_ONE_LAYER}]
    firsts = [pl.nth(layers.get_column_index(name)).first() for name in others]  # pl.col reads ^...$ as a pattern
    summed = layers.filter(pl.col("status") == "tuned").group_by("workload_id").agg(*firsts, **merged)
    table = winners.join(summed, on="workload_id").sort(
        "saved_ns", "workload_id", descending=[True, False], nulls_last=True
    )
    return table[["workload_id", "name", "count", *winners.columns[1:], "names", *list(merged)[3:], *others]]


def _per_call(name: str) -> pl.Expr:
    """The mean over the calls that have the figure."""
    calls = pl.col("count").clip(lower_bound=1).filter(pl.col(name).is_not_null()).sum()
    return pl.when(calls > 0).then((pl.col(name) * pl.col("count").clip(lower_bound=1)).sum() / calls)
