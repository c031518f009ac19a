"""What each row of a listing asks for."""

from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from autotune.graph.wiring import Matmul
from autotune.readers.links import Site
from autotune.readers.listing import Listing
from autotune.tables import columns
from autotune.tables.cells import parse_cell, parse_cells
from autotune.tables.rows import Row, read_board, read_row, with_defaults
from cost_models.columns import Column, flag_of
from cost_models.defaults.completion import completed_case
from cost_models.errors import InputError
from cost_models.families import case_of
from cost_models.families.common.case import Case
from cost_models.plans.plan import Plan
from cost_models.plans.sharding import declared_layout
from cost_models.problem.hardware import Board
from cost_models.problem.workload import Workload
from cost_models.vocabulary import Family, Grid, Timing

MAX_SWEEP_ROWS = 100_000
_NAMES = tuple(Column(name, str, "") for name in ("scenario", *columns.TENSOR_COLUMNS))


class Config(NamedTuple):
    """What a row's call runs with now."""

    plan: Plan
    is_guess: bool  # the row leaves it, or much of it, to ttnn
    is_default: bool
    core_grid: Grid | None

    @property
    def origin(self) -> dict[str, Any]:
        return {"is_guess": self.is_guess, "is_default": self.is_default, "core_grid": self.core_grid}

    def case(self, workload: Workload, board: Board) -> Case:
        return replace(case_of(workload, board, self.plan), is_default=self.is_default, core_grid=self.core_grid)


@dataclass(frozen=True, kw_only=True)
class Use:
    """What one input row asks of a job, or why it cannot."""

    place: str
    name: str | None
    scenario: str | None
    error: str | None = None
    matmul: Matmul | None = None
    config: Config | None = None
    measured_ns: float | None = None
    cores_used: int | None = None  # as a profile counted them
    is_padded: bool = False  # a profile shows only its padded shape
    activation_follows: bool = False
    b_is_weight: bool = True
    reserved_bytes: int = 0  # of each core's L1, with the model's other tensors
    job: int | None = None  # the place of its job in the list
    ran_index: int | None = None  # and of its config in `Job.ran`

    @cached_property
    def twins(self) -> Hashable:
        """What the tuned module knows a call by: where it is made, or else its name."""
        each = self.matmul
        return each and (each.site or self.name or each.row, each.workload, each.chip)


def uses_of(listing: Listing, defaults: Mapping[str, object]) -> tuple[list[Use], list[str]]:
    """A use for every row, and notes on what was given and is not used. `defaults` fill empty cells."""
    if listing.table.height > MAX_SWEEP_ROWS:
        raise InputError(f"a sweep takes up to {MAX_SWEEP_ROWS:,} rows, not {listing.table.height:,}; split the input")
    if listing.table.is_empty():
        raise InputError("the input has a header but no rows; add a row for each matmul")
    if unknown := sorted(defaults.keys() - {column.name for column in columns.INPUT}):
        raise InputError(f"defaults has {unknown[0]!r}, which is not a device or workload column")
    flags = parse_cells(columns.INPUT, defaults)
    read_board(defaults)
    flagged = [column for column in (*columns.DEVICE, *columns.WORKLOAD) if column.name in flags]
    uses, sites, host_timed = [], listing.links.sites, 0
    overruled: Counter[str] = Counter()
    for at, (place, cells) in enumerate(zip(listing.places, listing.table.iter_rows(named=True), strict=True)):
        names = parse_cells(_NAMES, cells)
        use = Use(
            place=place, name=parse_cell(columns.COLUMNS["name"], cells.get("name")), scenario=names.get("scenario")
        )
        try:
            row = _as_called(read_row(with_defaults(cells, defaults)), cells)
            use = _read(use, row, cells, _matmul(at, row, names, sites[at] if sites else ()))
        except InputError as error:
            use = replace(use, error=str(error))
        else:
            overruled.update(
                name for name, cell in parse_cells(flagged, cells).items() if _overrules(name, cell, flags)
            )
            host_timed += bool(row.duration_ns and not use.measured_ns)
        uses.append(use)
    notes = [_overruled(name, rows, len(uses)) for name, rows in overruled.items()]
    if host_timed:
        notes.append(f"The times of {host_timed:,} rows were taken on the host, so savings do not rest on them.")
    return uses, notes


def _overrules(name: str, cell: object, flags: Mapping[str, object]) -> bool:
    """A board's file is named otherwise than the board."""
    return cell != flags[name] and not (name == "board" and cell == read_board(flags).name)


def _overruled(name: str, rows: int, total: int) -> str:
    flag = flag_of(name)
    if rows == total:
        return f"{flag} changed nothing: every row has a value of its own."
    return f"{flag} was not used for {rows:,} of {total:,} rows, which have a value of their own."


def _matmul(at: int, row: Row, names: Mapping[str, str], site: Site) -> Matmul:
    a, b, out = map(names.get, columns.TENSOR_COLUMNS)
    if a or b or out:  # their layouts are needed before any search
        for tensor in row.workload.tensors.values():
            declared_layout(tensor, row.board)
    return Matmul(
        row=at,
        workload=row.workload,
        board=row.board,
        count=row.count,
        scenario=names.get("scenario"),
        a=a,
        b=b,
        out=out,
        site=site,
    )


def _read(use: Use, row: Row, cells: Mapping[str, Any], matmul: Matmul) -> Use:
    measured_ns, cores = row.duration_ns if row.timing is Timing.DEVICE_KERNEL else None, str(cells.get("cores_used"))
    return replace(
        use,
        matmul=matmul,
        config=_config(row, cells, is_measured=bool(measured_ns)),
        measured_ns=measured_ns,
        cores_used=int(cores) if cores.isdecimal() else None,
        is_padded=str(cells.get("padded_shape")) == "1",
        activation_follows=cells.get("activation_follows") not in (None, "", "0", 0, "none"),
        b_is_weight=not row.workload.b_batched,
        reserved_bytes=row.board.l1_reserved_bytes,
    )


def _as_called(row: Row, cells: Mapping[str, Any]) -> Row:
    """The call that the winner must replace: with an activation that ran as an op of its own, and with no moves."""
    if row.given != row.workload:
        return replace(row, workload=row.given, plan_cells={})
    separate = cells.get("separate_activation")
    return replace(row, workload=replace(row.workload, activation=separate)) if separate else row


def _config(row: Row, cells: Mapping[str, Any], *, is_measured: bool) -> Config | None:
    """None for a call that is known to leave everything to ttnn, which every search prices anyway."""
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
    return Config(case.plan, is_guess, case.is_default, case.core_grid)
