"""The tables of layers and of picks, as projections of what was decided."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from autotune.model.nodes import Model, Node
from autotune.model.picks import Pick
from autotune.model.tuned import Decision, Tuned
from autotune.results.layer_table import LAYER_SCHEMA
from autotune.results.result_tables import Stamp
from autotune.tables import columns
from autotune.tables.frames import per_call, schema_of, total
from autotune.tuning.savings import baseline_of, is_change, saving
from cost_models.attention.decode import DecodeAttention

MOST_FEEDERS = 4  # of a tensor. A residual stream is fed by every layer before it, and the latest say most.
_LAYOUTS = ("a_layout", "b_layout", "out_layout")
_OF_ONE_LAYER = {*LAYER_SCHEMA} - {"scenario", "baseline"}

Cells = dict[str, Any]


def layers_table(tuned: Tuned, stamp: Stamp) -> pl.DataFrame:
    """A row for each row of the input, with the columns that are not the vocabulary's passed through."""
    model, listing = tuned.model, tuned.model.listing
    decided = {place: at for at, decision in enumerate(tuned.decisions) for place in decision.calls.nodes}
    rows: dict[int, Cells] = {}
    counted: set[tuple[str | None, str]] = set()  # a weight counts at the first row of a scenario that uses it
    for place, node in enumerate(model.nodes):
        if node.row is None:
            continue
        copies = 0
        if node.weight and (node.scenario, node.weight) not in counted:
            counted.add((node.scenario, node.weight))
            copies = model.weights[node.weight].copies
        at = decided.get(place)
        rows[node.row] = _layer_cells(node, None if at is None else tuned.decisions[at], copies) | {"workload_id": at}
    _add_edges(model, rows)
    ours = {*LAYER_SCHEMA, *stamp, *columns.COLUMNS, "names"}
    passed = [column for column in listing.table if column.name not in ours]
    skipped = [
        {"name": name, "place": place, "status": "skipped", "error": why} for place, name, why in listing.unusable
    ]
    own = pl.DataFrame([rows[row] for row in range(len(rows))], schema=LAYER_SCHEMA).hstack(passed)
    stamps = [pl.Series(name, [value] * (len(rows) + len(skipped))) for name, value in stamp.items()]
    return pl.concat([own, pl.DataFrame(skipped, schema=LAYER_SCHEMA)], how="diagonal").hstack(stamps)


def _layer_cells(node: Node, decision: Decision | None, weight_copies: int) -> Cells:
    cells: Cells = {name: getattr(node, name) for name in ("place", "name", "scenario", "count", "measured_ns")}
    if isinstance(node.op, DecodeAttention):
        return cells | {"status": "skipped", "error": "decode attention is priced, and not tuned"}
    if decision is None or decision.error:
        return cells | {"status": "failed", "error": decision.error if decision else node.error}
    if decision.shown is None:
        return cells | {"status": "skipped", "error": decision.kept}
    baseline = baseline_of(node, decision)
    pick = decision.pick if is_change(node, decision, decision.pick) and not node.why_not_editable else None
    runs = pick or baseline or decision.shown
    tensors = (*node.reads[:2], *node.makes[:1])
    cells |= {column: name or None for column, name in zip(columns.TENSOR_COLUMNS, tensors, strict=False)}
    cells |= {name: runs.cells.get(name) for name in ("predicted_ns", *_LAYOUTS)}
    cells |= {name: pick.cells[name] for name in ("move_ns", "moves", "move_times")} if pick else {"move_ns": 0}
    cells |= saving(node, decision, pick)._asdict() | _baseline_cells(node, baseline)
    return cells | {
        "status": "tuned",
        "changed": int(pick is not None),
        "kept": None if pick else decision.kept or node.why_not_editable or "it has the best config already",
        "fallback": decision.fallback,
        "alone_ns": saving(node, decision, decision.unedited).after_ns,
        "hands_on": 0,
        "l1_used_bytes": node.board.l1_reserved_bytes + runs.l1_bytes,
        "weight_bytes_saved": weight_copies * runs.cells["b_bytes_saved"],
    }


def _baseline_cells(node: Node, baseline: Pick | None) -> Cells:
    if baseline is None:
        return {}
    if node.baseline is None:
        return {"baseline": "default", "baseline_ns": baseline.predicted_ns}
    return {
        "baseline": "guessed" if node.baseline.is_guess else "ran",
        "baseline_ns": baseline.predicted_ns,
        "baseline_problem": baseline.cells["reason"] or baseline.cells["hazard"],
    }


def _add_edges(model: Model, rows: Mapping[int, Cells]) -> None:
    """Follow each output through the other ops to the rows that take it as their A."""
    feeders: dict[tuple[str | None, str], list[int]] = {}
    makers: dict[tuple[str | None, str], Cells | None] = {}
    for node in model.nodes:
        scenario = None if model.is_captured else node.scenario
        reads = [(scenario, name) for name in node.reads if name]
        own = None if node.row is None else rows[node.row]
        if own is None:
            reaching = sorted({row for key in reads for row in feeders.get(key, ())})[-MOST_FEEDERS:]
        else:
            a = scenario, node.reads[0] if node.reads else ""
            own["fed_by"], reaching = feeders.get(a, []), [node.row or 0]
            if (maker := makers.get(a)) and _could_drop_moves(maker, own):
                maker["hands_on"] = 1
        for name in filter(None, node.makes):
            feeders[scenario, name], makers[scenario, name] = reaching, own


def _could_drop_moves(maker: Cells, reader: Cells) -> bool:
    moves_back = any(each["name"].startswith("output") for each in maker.get("move_times") or ())
    return moves_back and maker["out_layout"] == reader.get("a_layout")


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
        **{name: pl.col(name).first() for name in _LAYOUTS},
        "changed": pl.col("changed").max(),
        "kept": pl.col("kept").first(),
    }
    others = [name for name in layers.columns if name not in {*merged, *winners.columns, *_OF_ONE_LAYER}]
    firsts = [pl.nth(layers.get_column_index(name)).first() for name in others]  # pl.col reads ^...$ as a pattern
    tuned = layers.filter(pl.col("status") == "tuned").group_by("workload_id")
    table = winners.join(tuned.agg(*firsts, **merged), on="workload_id")
    table = table.sort("saved_ns", "workload_id", descending=[True, False], nulls_last=True)
    return table[["workload_id", "name", "count", *winners.columns[1:], *list(merged)[2:], *others]]
