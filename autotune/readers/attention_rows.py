"""A table's rows of attention as nodes."""

from collections.abc import Mapping
from dataclasses import replace

from autotune.model.nodes import Baseline, Node
from autotune.tables import columns
from autotune.tables.attention import read_attention_case, read_decode_row
from autotune.tables.cells import parse_cell, parse_cells
from autotune.tables.kinds import op_of
from autotune.tables.rows import MAX_COUNT, read_timing
from autotune.tables.sheets import fold
from cost_models.attention.call import Attention
from cost_models.attention.decode import DecodeAttention
from cost_models.attention.space import with_start_step
from cost_models.vocabulary import Timing, whole_number


def is_attention_row(cells: Mapping[str, object]) -> bool:
    return fold(op_of(cells)) in (Attention.OP, DecodeAttention.OP)


def with_attention(node: Node, cells: Mapping[str, object]) -> Node:
    """The node with the row's call. One of decode is only priced."""
    timing, _, duration_ns = read_timing(cells)
    measured_ns = duration_ns if timing is Timing.DEVICE_KERNEL else None
    count = parse_cell(columns.COLUMNS["count"], cells.get("count"))
    node = replace(
        node, count=1 if count is None else whole_number(count, "count", 0, MAX_COUNT), measured_ns=measured_ns
    )
    if fold(str(cells["op"])) == DecodeAttention.OP:
        row = read_decode_row(cells)
        return replace(node, op=row.call, board=row.board)
    case = read_attention_case(cells)
    baseline = Baseline(
        plan=case.plan,
        is_default=case.is_default,
        is_guess=not {"q_chunk", "k_chunk"} <= parse_cells(columns.ATTENTION_PLAN, cells).keys(),
        has_run=bool(duration_ns),
    )
    return replace(
        node,
        op=with_start_step(case.workload, None if case.is_default else case.plan),
        board=case.board,
        baseline=None if case.is_default and not measured_ns else baseline,
    )
