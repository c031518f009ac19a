"""The table of a model's ops: the tuned ones as they were decided, and a price for each of the others."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import polars as pl

from autotune.model.nodes import Model, Node
from autotune.model.tuned import Decision, Tuned
from autotune.results.op_table import OP_SCHEMA
from autotune.tuning.savings import baseline_of
from cost_models.attention.call import Attention
from cost_models.attention.decode import DecodeAttention
from cost_models.attention.estimates import estimate_decode
from cost_models.cycles.calibration import Calibration
from cost_models.ops.attention_ops import cache_len
from cost_models.ops.device_op import DeviceOp
from cost_models.ops.kernels import OpClass, is_decode_attention, runs_beside_others
from cost_models.ops.pricing import DEFAULT_CONTEXT_LEN, price_op
from cost_models.problem.workload import Workload
from cost_models.vocabulary import TILE_SIDE

WASTE_SHARE = 0.02  # of a pass, from which waste is worth a word
_PASS = ("scenario", "board", "device_grid", "clock_mhz")

Cells = dict[str, Any]


class Pricing(NamedTuple):
    """What the ops that are not tuned are priced with."""

    calibration: Calibration
    context_len: int | None = None  # of decode attention, if the user gave one


def ops_table(tuned: Tuned, layers: pl.DataFrame, pricing: Pricing) -> pl.DataFrame:
    """A model's ops, in the order in which they first run. `layers` has what the tuned ones take before and after."""
    model = tuned.model
    decisions = {place: decision for decision in tuned.decisions for place in decision.calls.nodes}
    layer_cells = layers.select("status", "before_ns", "after_ns").to_dicts()
    rows = []
    for place, node in enumerate(model.nodes):
        if isinstance(node.op, DeviceOp):
            rows.append(_cells_of(node) | _priced_cells(node, node.op, pricing))
        elif isinstance(node.op, DecodeAttention):
            rows.append(_cells_of(node) | _decode_cells(node, node.op, pricing))
        elif node.row is not None and (node.count or node.error):
            rows.append(_cells_of(node) | _tuned_cells(node, decisions.get(place), layer_cells[node.row]))
    prefilling = {node.scenario for node in model.nodes if isinstance(node.op, Attention) and node.op.q_len > TILE_SIDE}
    rows = [row | {"is_decode": False} if row["scenario"] in prefilling else row for row in rows]
    same = [name for name in OP_SCHEMA if name != "count"]
    table = pl.DataFrame(rows, schema=OP_SCHEMA).group_by(same, maintain_order=True).agg(pl.col("count").sum())
    is_whole = bool(model.is_captured or model.listing.profiled or any(node.row is None for node in model.nodes))
    return _with_notable_waste(table.with_columns(whole_model=is_whole)).select(*OP_SCHEMA)


def context_notes(model: Model, context_len: int | None) -> Iterator[str]:
    decoding = [node for node in model.nodes if isinstance(node.op, DeviceOp) and is_decode_attention(node.op)]
    if context_len and any(isinstance(node.op, DecodeAttention) for node in model.nodes):
        yield "--context-len changed nothing: each row of decode attention has its own kv_len."
    elif context_len and not decoding:
        yield "--context-len changed nothing: the model has no decode attention."
    elif context_len and all(node.measured_ns for node in decoding):
        yield "--context-len sets only the predicted time of decode attention: the total counts its measured time."


def _cells_of(node: Node) -> Cells:
    board = node.board
    cells: Cells = {name: getattr(node, name) for name in ("name", "scenario", "place", "measured_ns")}
    cells |= {"count": node.count or 1, "tuned": False, "is_decode": False}
    cells |= dict.fromkeys(("before_ns", "after_ns"), node.measured_ns)
    return cells | {"board": board.name, "device_grid": str(board.grid), "clock_mhz": board.clock_mhz}


def _priced_cells(node: Node, op: DeviceOp, pricing: Pricing) -> Cells:
    context_len = pricing.context_len or DEFAULT_CONTEXT_LEN
    if node.measured_ns and is_decode_attention(op):  # it really ran, so within its cache
        context_len = min(context_len, cache_len(op))
    price = price_op(op, node.chip, pricing.calibration, context_len)
    counted_ns = 0.0 if runs_beside_others(op) else node.measured_ns or price.predicted_ns
    cells: Cells = {
        "op": op.short_name,
        "kind": str(price.op_class),
        "shapes": op.shapes,
        "predicted_ns": price.predicted_ns,
        "predicted_low_ns": price.low_ns,
        "predicted_high_ns": price.high_ns if math.isfinite(price.high_ns) else None,
        "before_ns": counted_ns,
        "after_ns": counted_ns,
    }
    if price.waste and counted_ns:
        cells |= {"waste": f"{op.short_name} {price.waste.message}.", "waste_ns": counted_ns * price.waste.share}
    if is_decode_attention(op):
        cells |= {"is_decode": True, "context_len": None if node.measured_ns else context_len}
    return cells


def _decode_cells(node: Node, call: DecodeAttention, pricing: Pricing) -> Cells:
    """A table's row of decode attention has its own length of context."""
    estimate = estimate_decode(call, node.chip, pricing.calibration)
    counted_ns = node.measured_ns or estimate.predicted_ns
    return {
        "op": "SdpaDecode",
        "kind": str(OpClass.ATTENTION),
        "predicted_ns": estimate.predicted_ns,
        "predicted_low_ns": estimate.low_ns,
        "predicted_high_ns": estimate.high_ns,
        "before_ns": counted_ns,
        "after_ns": counted_ns,
    }


def _tuned_cells(node: Node, decision: Decision | None, layer: Cells) -> Cells:
    """A row that could not be read or searched has no price."""
    is_attention = node.op is not None and not isinstance(node.op, Workload)
    cells: Cells = {"op": "SDPA" if is_attention else "Matmul"}
    cells |= {"kind": str(OpClass.ATTENTION if is_attention else OpClass.MATMUL)}
    if decision is None or node.workload is None or layer["status"] != "tuned":
        return cells
    now = baseline_of(node, decision) or decision.shown
    assert now is not None
    return cells | {
        "shapes": node.workload.shape,
        **{name: now.cells[name] for name in ("predicted_ns", "predicted_low_ns", "predicted_high_ns")},
        "measured_ns": node.measured_ns or now.cells["timed_ns"],
        "before_ns": layer["before_ns"],
        "after_ns": layer["after_ns"],
        "tuned": True,
    }


def _with_notable_waste(table: pl.DataFrame) -> pl.DataFrame:
    """Waste is named where all ops with that same fault together lose a notable share of their pass."""
    lost_ns = (pl.col("count") * pl.col("waste_ns")).sum().over(*_PASS, "waste")
    is_notable = lost_ns >= WASTE_SHARE * (pl.col("count") * pl.col("before_ns")).sum().over(_PASS)
    return table.with_columns(pl.when(is_notable).then(pl.col(name)).alias(name) for name in ("waste", "waste_ns"))
