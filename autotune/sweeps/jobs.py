"""From a listing's rows to the distinct workloads that need tuning."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from autotune.readers.listing import Listing
from autotune.tables import columns
from autotune.tables.cells import parse_cell, parse_cells
from autotune.tables.rows import Row, board_cells, read_board, read_row, with_defaults
from cost_models.columns import cells_of
from cost_models.defaults.completion import complete_plan
from cost_models.errors import InputError
from cost_models.plans.plan import Plan
from cost_models.problem.hardware import Board
from cost_models.problem.workload import Workload
from cost_models.versions import field_defaults, identity
from cost_models.vocabulary import Family, Timing

MAX_SWEEP_ROWS = 100_000
_DEFAULTS = field_defaults(Board, Workload, Plan)


@dataclass(frozen=True, kw_only=True)
class Job:
    """One distinct workload on one board."""

    workload: Workload
    board: Board
    ran: tuple[Plan, ...]  # the configs that its rows give, which the winner is compared with

    @property
    def key(self) -> str:
        """Names the job's saved result."""
        cells = board_cells(self.board) | cells_of(self.workload)
        ran = [identity(cells_of(plan), _DEFAULTS) for plan in self.ran]
        return identity(cells | {"ran": ran or None}, _DEFAULTS)[:20]


@dataclass(frozen=True, kw_only=True)
class Use:
    """What one input row asks of a job, or why it cannot."""

    place: str
    name: str | None
    count: int = 0
    workload_id: int | None = None  # the job's place in the list
    ran_index: int | None = None  # the place of the row's config in `Job.ran`
    measured_ns: float | None = None
    error: str | None = None


def jobs_of(listing: Listing, defaults: Mapping[str, object]) -> tuple[list[Job], list[Use]]:
    """The jobs in order of first appearance, and a use for every row. `defaults` fill empty cells."""
    if listing.table.height > MAX_SWEEP_ROWS:
        raise InputError(f"a sweep takes up to {MAX_SWEEP_ROWS:,} rows, not {listing.table.height:,}; split the input")
    if unknown := sorted(defaults.keys() - {column.name for column in columns.INPUT}):
        raise InputError(f"defaults has {unknown[0]!r}, which is not a device or workload column")
    parse_cells(columns.INPUT, defaults)
    read_board(defaults)
    found: dict[tuple[Workload, Board], tuple[int, dict[Plan, int]]] = {}
    uses = []
    for place, cells in zip(listing.places, listing.table.iter_rows(named=True), strict=True):
        try:
            row = _as_called(read_row(with_defaults(cells, defaults)), cells)
            plan = _given_plan(row)
        except InputError as error:
            uses.append(Use(place=place, name=parse_cell(columns.COLUMNS["name"], cells.get("name")), error=str(error)))
            continue
        workload_id, ran = found.setdefault((row.workload, row.board), (len(found), {}))
        uses.append(
            Use(
                place=place,
                name=row.name,
                count=row.count,
                workload_id=workload_id,
                ran_index=ran.setdefault(plan, len(ran)) if plan else None,
                measured_ns=row.duration_ns if row.timing is Timing.DEVICE_KERNEL else None,
            )
        )
    if not uses:
        raise InputError("the input has a header but no rows; add a row for each matmul")
    if not found:
        raise InputError(f"none of the {len(uses):,} rows can be used; {uses[0].place}: {uses[0].error}")
    return [Job(workload=workload, board=board, ran=tuple(ran)) for (workload, board), (_, ran) in found.items()], uses


def idle_defaults(listing: Listing, defaults: Mapping[str, object]) -> list[str]:
    """The workload columns whose default reaches no row, since each has a value of its own."""
    table = listing.table
    given = [column.name for column in columns.WORKLOAD if column.name in defaults and column.name in table.columns]
    return [
        name for name in given if not table[name].has_nulls() and str(defaults[name]) not in set(map(str, table[name]))
    ]


def _as_called(row: Row, cells: Mapping[str, Any]) -> Row:
    """An activation that ran as an op of its own is still part of the call that the winner must replace."""
    separate = cells.get("separate_activation")
    return replace(row, workload=replace(row.workload, activation=separate)) if separate else row


def _given_plan(row: Row) -> Plan | None:
    if not row.plan_cells:
        return None
    try:
        return complete_plan(row.workload, row.board, row.plan_cells)
    except InputError:
        if row.plan_cells.get("family") is Family.AUTO:  # no default to compare with does not stop the search
            return None
        raise
