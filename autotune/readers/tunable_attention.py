"""Making rows of the attention ops that a reader found among a model's device ops."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from autotune.model.listing import Listing, text_frame
from autotune.model.nodes import Node
from autotune.readers.rows import nodes_of
from autotune.tables.attention import attention_cells
from autotune.tables.rows import board_cells
from cost_models.columns import cells_of
from cost_models.errors import InputError
from cost_models.ops.attention_ops import is_plain_attention, prefill_case
from cost_models.ops.device_op import DeviceOp


def with_tunable_attention(
    listing: Listing, nodes: Sequence[Node], flags: Mapping[str, object]
) -> tuple[Listing, list[Node]]:
    """The listing with a row for each op of plain attention, in the order of the nodes. Any other stays only priced."""
    rows = {place: row for place, node in enumerate(nodes) if (row := _row_of(node))}
    if not rows:
        return listing, list(nodes)
    added = Listing(table=text_frame(list(rows.values())), places=tuple(nodes[place].place for place in rows))
    found = list(nodes)
    for at, (place, node) in enumerate(zip(rows, nodes_of(added, flags)[0], strict=True)):
        if not node.error:
            found[place] = replace(node, row=listing.table.height + at)
    order = [node.row for node in found if node.row is not None]
    numbers = {row: number for number, row in enumerate(order)}
    table = pl.concat((listing.table, added.table), how="diagonal")
    places = (*listing.places, *added.places)
    return (
        replace(listing, table=table[order], places=tuple(places[row] for row in order)),
        [node if node.row is None else replace(node, row=numbers[node.row]) for node in found],
    )


def _row_of(node: Node) -> dict[str, Any] | None:
    if not (isinstance(node.op, DeviceOp) and is_plain_attention(node.op)):
        return None
    try:
        case = prefill_case(node.op, node.board)
    except InputError:
        return None
    row: dict[str, Any] = {"name": node.name, "count": node.count, **board_cells(node.board)}
    row |= {"scenario": node.scenario} if node.scenario else {}
    row |= {"duration_ns": node.measured_ns} if node.measured_ns else {}
    return row | attention_cells(case.workload) | ({} if case.is_default else cells_of(case.plan))
