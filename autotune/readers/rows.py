"""A listing's rows as the nodes of a model."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from autotune.model.listing import Listing
from autotune.model.nodes import Baseline, Model, Node
from autotune.readers.attention_rows import is_attention_row, with_attention
from autotune.readers.tensors import joined_model
from autotune.tables import columns
from autotune.tables.cells import parse_cell, parse_cells
from autotune.tables.rows import Row, read_board, read_row, with_defaults
from cost_models.columns import Column, flag_of
from cost_models.defaults.completion import completed_case
from cost_models.errors import InputError
from cost_models.plans.sharding import declared_layout
from cost_models.vocabulary import Family, Timing

MAX_SWEEP_ROWS = 100_000
_NAMES = tuple(Column(name, str, "") for name in ("scenario", *columns.TENSOR_COLUMNS))


def model_of(listing: Listing, defaults: Mapping[str, object]) -> Model:
    """The model of a table, whose rows run in the order in which they stand."""
    return joined_model(listing, *nodes_of(listing, defaults))


def nodes_of(listing: Listing, defaults: Mapping[str, object]) -> tuple[list[Node], list[str]]:
    """A node for every row, and notes on what was given and is not used. `defaults` fill empty cells."""
    if listing.table.height > MAX_SWEEP_ROWS:
        raise InputError(f"a sweep takes up to {MAX_SWEEP_ROWS:,} rows, not {listing.table.height:,}; split the input")
    if unknown := sorted(defaults.keys() - {column.name for column in columns.INPUT}):
        raise InputError(f"defaults has {unknown[0]!r}, which is not a device or workload column")
    flags = parse_cells(columns.INPUT, defaults)
    board = read_board(defaults)
    flagged = [column for column in (*columns.DEVICE, *columns.WORKLOAD) if column.name in flags]
    nodes, host_timed = [], 0
    overruled: Counter[str] = Counter()
    for at, (place, cells) in enumerate(zip(listing.places, listing.table.iter_rows(named=True), strict=True)):
        names = parse_cells(_NAMES, cells)
        a, b, out = (names.get(column, "") for column in columns.TENSOR_COLUMNS)
        node = Node(
            op=None,
            board=board,
            name=parse_cell(columns.COLUMNS["name"], cells.get("name")),
            scenario=names.get("scenario"),
            place=place,
            row=at,
            reads=(a, b),
            makes=(out,),
        )
        try:
            filled = with_defaults(cells, defaults)
            node = with_attention(node, filled) if is_attention_row(cells) else _with_matmul(node, filled, cells)
        except InputError as error:
            node = replace(node, count=0, error=str(error))
        else:
            own = parse_cells(flagged, cells)
            overruled.update(name for name, cell in own.items() if _overrules(name, cell, flags))
            host_timed += bool(filled.get("duration_ns") and not node.measured_ns)
        nodes.append(node)
    notes = [_overruled(name, rows, len(nodes)) for name, rows in overruled.items()]
    if host_timed:
        notes.append(f"The times of {host_timed:,} rows were taken on the host, so savings do not rest on them.")
    return nodes, notes


def _overrules(name: str, cell: object, flags: Mapping[str, object]) -> bool:
    """A board's file is named otherwise than the board."""
    return cell != flags[name] and not (name == "board" and cell == read_board(flags).name)


def _overruled(name: str, rows: int, total: int) -> str:
    flag = flag_of(name)
    if rows == total:
        return f"{flag} changed nothing: every row has a value of its own."
    return f"{flag} was not used for {rows:,} of {total:,} rows, which have a value of their own."


def _with_matmul(node: Node, filled: Mapping[str, object], cells: Mapping[str, Any]) -> Node:
    """`filled` are the row's own `cells`, with the flags in the empty ones."""
    row = _as_called(read_row(filled), cells)
    if any((*node.reads, *node.makes)):  # their layouts are needed before any search
        for tensor in row.workload.tensors.values():
            declared_layout(tensor, row.board)
    measured_ns = row.duration_ns if row.timing is Timing.DEVICE_KERNEL else None
    cores = str(cells.get("cores_used"))
    return replace(
        node,
        op=row.workload,
        board=row.board,
        count=row.count,
        baseline=_baseline(row, cells, is_measured=bool(measured_ns)),
        measured_ns=measured_ns,
        cores_used=int(cores) if cores.isdecimal() else None,
        is_padded=str(cells.get("padded_shape")) == "1",
        activation_follows=cells.get("activation_follows") not in (None, "", "0", 0, "none"),
    )


def _as_called(row: Row, cells: Mapping[str, Any]) -> Row:
    """The call that the winner must replace: with an activation that ran as an op of its own, and with no moves."""
    if row.given != row.workload:
        return replace(row, workload=row.given, plan_cells={})
    separate = cells.get("separate_activation")
    return replace(row, workload=replace(row.workload, activation=separate)) if separate else row


def _baseline(row: Row, cells: Mapping[str, Any], *, is_measured: bool) -> Baseline | None:
    """The config that a row runs with now.

    None for a call that is known to leave everything to ttnn, which every search prices anyway.
    """
    given = row.plan_cells
    family = given.get("family", Family.AUTO)
    if not is_measured and all(cell in (Family.AUTO, 0) for cell in given.values()):
        return None
    try:
        case = completed_case(row.workload, row.board, given)
    except InputError:
        if family is Family.AUTO and ("family" in given or not given):  # with no default, the search still goes on
            return None
        raise
    is_whole = family is Family.MULTICORE or ("in0_block_w" in given and given.keys() & {"per_core_m", "out_block_h"})
    is_guess = case.is_default or not is_whole or cells.get("config_source") == "guessed"
    return Baseline(
        plan=case.plan, is_guess=is_guess, is_default=case.is_default, core_grid=case.core_grid, has_run=is_measured
    )
