"""What each layer and each workload should save: the share that is predicted, of the time that was measured."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from autotune.graph.routes import Route
from autotune.readers.listing import Listing
from autotune.results.layer_table import LAYER_SCHEMA
from autotune.tables import columns
from autotune.tables.frames import per_call, schema_of, total
from autotune.tuning.picks import Decision, Results
from autotune.tuning.uses import Use

DOUBTFUL_RATIO = 1.5  # between the measured and the predicted time of the config that ran
_OF_ONE_LAYER = {*LAYER_SCHEMA} - {"scenario", "baseline"}

Cells = dict[str, Any]


def layer_cells(use: Use, decision: Decision, results: Results, *, weight_copies: int) -> Cells:
    cells: Cells = {"place": use.place, "name": use.name, "scenario": use.scenario, "count": 0}
    if use.job is None or use.matmul is None:
        return cells | {"status": "failed", "error": use.error}
    matmul, route, pick = use.matmul, decision.route, results.figures(use.job, decision.option)
    cells |= {"count": matmul.count, "measured_ns": use.measured_ns}
    if "error" in pick:
        return cells | {"status": "failed", "error": pick["error"]}
    cells |= {"status": "tuned", "fallback": decision.fallback, "a_tensor": matmul.a, "b_tensor": matmul.b}
    cells |= {name: pick[name] for name in ("predicted_ns", "move_ns", "moves", "a_layout", "b_layout", "out_layout")}
    cells |= {
        "out_tensor": matmul.out,
        "hands_on": int(bool(route and route.choice.hands_on)),
        "l1_used_bytes": use.reserved_bytes + pick["l1_bytes"] + (route.held_bytes if route else 0),
        "weight_bytes_saved": weight_copies * pick["b_bytes_saved"],
    }
    if route:
        cells |= {"move_ns": _move_ns(route), "moves": "; ".join(route.moves) or None}
    cells |= _saving(use, pick, cells["move_ns"], is_as_it_was=decision.is_as_it_was)
    if alone := decision.alone:
        cells["alone_ns"] = _saving(use, results.figures(use.job, alone.choice.option), _move_ns(alone))["after_ns"]
    return cells


def _move_ns(route: Route) -> float:
    return sum(route.moves.values())


def _saving(use: Use, pick: Cells, move_ns: float, *, is_as_it_was: bool = False) -> Cells:
    """With nothing to compare with, a layer saves nothing."""
    against, whole_ns = pick["against"][-1 if use.ran_index is None else use.ran_index], pick["predicted_ns"] + move_ns
    if against is None or use.matmul is None:
        return dict.fromkeys(("before_ns", "after_ns"), use.measured_ns or whole_ns)
    baseline_ns, measured_ns = against["baseline_ns"], use.measured_ns or against["timed_ns"]
    before_ns, doubt = measured_ns or baseline_ns, _doubt(use, against)
    own_ns, low, high = (baseline_ns, 1, 1) if is_as_it_was else (against[name] for name in ("own_ns", "low", "high"))
    is_guess = bool(use.config and use.config.is_guess)
    if pick["timed_ns"] and low != high:  # only the time before can be uncertain
        after_ns, doubt = pick["timed_ns"] + move_ns, None
        ends_ns = [after_ns] if measured_ns else [after_ns * baseline_ns / each for each in against["interval_ns"]]
    else:
        after_ns = before_ns * (own_ns + move_ns) / baseline_ns
        ends_ns = [after_ns / high, after_ns / low]
        if doubt and not is_as_it_was and (is_guess or low != high):  # it may take as long as now, or as predicted
            ends_ns += [before_ns, whole_ns / high, whole_ns / low]
    count = use.matmul.count
    return {
        "baseline": "guessed" if is_guess else "ran" if use.config else "default",
        "baseline_ns": baseline_ns,
        "baseline_problem": against["problem"] if use.config else None,
        "before_ns": before_ns,
        "after_ns": after_ns,
        "saved_ns": count * _gain_ns(before_ns, after_ns),
        "saved_low_ns": count * _gain_ns(before_ns, max(ends_ns)),
        "saved_high_ns": count * _gain_ns(before_ns, min(ends_ns)),
        "doubt": doubt,
    }


def _gain_ns(before_ns: float, after_ns: float) -> float:
    """Without the noise of floating point, which would show a plan that stays as a gain or a loss."""
    return 0 if abs(before_ns - after_ns) < 1e-9 * before_ns else before_ns - after_ns


def _doubt(use: Use, against: Cells) -> str | None:
    doubts = []
    if use.measured_ns and max(ratio := use.measured_ns / against["baseline_ns"], 1 / ratio) > DOUBTFUL_RATIO:
        doubts.append(f"it took {ratio:.2g} times what is predicted for its config")
    if use.config and use.config.is_guess and use.cores_used not in (None, *against["cores"]):
        doubts.append(f"its config is a guess on {against['cores'][0]} cores, and the profile shows {use.cores_used}")
    return "; ".join(doubts) or None


def layers_table(listing: Listing, rows: Sequence[Cells], stamp: Mapping[str, Any]) -> pl.DataFrame:
    """A row for each row of the input, with the columns that are not the vocabulary's passed through."""
    ours = {*LAYER_SCHEMA, *stamp, *columns.COLUMNS, "names"}
    passed = [column for column in listing.table if column.name not in ours]
    skipped = [
        {"name": name, "place": place, "status": "skipped", "error": why} for place, name, why in listing.unusable
    ]
    tables = [pl.DataFrame(rows, schema=LAYER_SCHEMA).hstack(passed), pl.DataFrame(skipped, schema=LAYER_SCHEMA)]
    stamps = [pl.Series(name, [value] * (len(rows) + len(skipped))) for name, value in stamp.items()]
    return pl.concat(tables, how="diagonal").hstack(stamps)


def best_table(winners: pl.DataFrame | None, layers: pl.DataFrame) -> pl.DataFrame:
    """A row for each pick, the greatest saving first. Of its layers' other cells, the first's stand."""
    if winners is None:
        winners = pl.DataFrame(schema={"workload_id": pl.Int64} | schema_of(columns.COLUMNS.values()))
    winners = winners.drop("name", "count")
    merged = {
        "name": pl.col("name").drop_nulls().first(),
        "count": pl.col("count").sum(),
        "names": pl.col("name").drop_nulls().unique(maintain_order=True),
        "baseline_ns": per_call("baseline_ns"),
        "saved_ns": total("saved_ns"),
        "measured_ns": per_call("measured_ns"),
        **{name: per_call(name) for name in ("before_ns", "after_ns")},
        **{name: total(name) for name in ("saved_low_ns", "saved_high_ns")},
        "doubt": pl.col("doubt").drop_nulls().first(),
        **{name: pl.col(name).first() for name in ("a_layout", "b_layout", "out_layout")},
    }
    others = [name for name in layers.columns if name not in {*merged, *winners.columns, *_OF_ONE_LAYER}]
    firsts = [pl.nth(layers.get_column_index(name)).first() for name in others]  # pl.col reads ^...$ as a pattern
    tuned = layers.filter(pl.col("status") == "tuned").group_by("workload_id")
    table = _with_moves_in_place(
        winners.join(tuned.agg(*firsts, **merged, placed_ns=per_call("move_ns")), on="workload_id")
    )
    table = table.sort("saved_ns", "workload_id", descending=[True, False], nulls_last=True)
    return table[["workload_id", "name", "count", *winners.columns[1:], *list(merged)[2:], *others]]


def _with_moves_in_place(table: pl.DataFrame) -> pl.DataFrame:
    """Among its neighbours a pick may need other moves than it does alone, and its speed-up follows."""
    predicted_ns, placed_ns = pl.col("predicted_ns"), pl.col("placed_ns")
    factor = (predicted_ns + pl.col("move_ns")) / (predicted_ns + placed_ns)
    return table.with_columns(pl.col("speedup", "speedup_low", "speedup_high") * factor, move_ns=placed_ns)
