"""One table row, to and from the model's values."""

import json
import reprlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from autotune.tables import columns
from autotune.tables.boards import board_figures, board_from_figures, load_board, require_chip
from autotune.tables.cells import parse_cell, parse_cells
from cost_models.columns import Role, cells_of, flag_of, names_of, stored
from cost_models.cycles.pipeline import Timer
from cost_models.defaults.completion import completed_case
from cost_models.errors import InputError
from cost_models.families.common.case import Case
from cost_models.problem.hardware import BOARD_OF_CHIP, BOARDS, DEFAULT_BOARD, Board
from cost_models.problem.workload import Workload
from cost_models.vocabulary import Timing, whole_number

MAX_COUNT = 10**9


class RowTiming(NamedTuple):
    """How a row of any kind was timed, and what it took."""

    timing: Timing
    calls_per_sync: int | None
    duration_ns: float | None

    @property
    def timer(self) -> Timer:
        return Timer.of(self.timing, self.calls_per_sync)


@dataclass(frozen=True, kw_only=True)
class Row:
    """What a row says. `plan_cells` holds the plan columns that are not empty, for `complete_plan`."""

    name: str | None
    count: int
    workload: Workload
    given: Workload  # the user's own tensors, where the row is a pick that moves or converts them
    board: Board
    plan_cells: dict[str, Any]
    timing: Timing
    calls_per_sync: int | None
    duration_ns: float | None

    def case(self) -> Case:
        """The row's plan, with its gaps filled as ttnn would."""
        return completed_case(self.workload, self.board, self.plan_cells, self.given)


def read_row(cells: Mapping[str, object]) -> Row:
    """Parse a row of text or typed cells. An empty cell takes the default, and unknown columns are ignored."""
    values = parse_cells(columns.LABEL, cells)
    timed = read_timing(cells)
    workload = read_workload(cells)
    return Row(
        name=values.get("name"),
        count=whole_number(values.get("count", 1), "count", 0, MAX_COUNT),
        workload=workload,
        given=_given(workload, parse_cell(columns.GIVEN, cells.get("given"))),
        board=read_board(cells),
        plan_cells=parse_cells(columns.PLAN, cells),
        timing=timed.timing,
        calls_per_sync=timed.calls_per_sync,
        duration_ns=timed.duration_ns,
    )


def read_timing(cells: Mapping[str, object]) -> RowTiming:
    values = parse_cells(columns.MEASUREMENT, cells)
    if "calls_per_sync" in values:
        whole_number(values["calls_per_sync"], "calls_per_sync", 1, MAX_COUNT)
    return RowTiming(
        values.get("timing", Timing.DEVICE_KERNEL), values.get("calls_per_sync"), values.get("duration_ns")
    )


def read_workload(cells: Mapping[str, object]) -> Workload:
    values = parse_cells(columns.WORKLOAD, cells)
    if missing := [name for name in "mkn" if name not in values]:
        if len(missing) == 3 and (op := cells.get("op")) and str(op).lower() != "matmul":
            raise InputError(
                f"op is {reprlib.repr(op)}, and a matmul with m, k and n is needed here; "
                "`autotune predict` prices other kinds of row, and `autotune sweep` also tunes `attention`"
            )
        raise InputError(f"no value for {', '.join(missing)}; a matmul needs m, k and n, in elements")
    return Workload(**values)


def _given(workload: Workload, pairs: str | None) -> Workload:
    if pairs is None:
        return workload
    changes = {name: cell for name, _, cell in (pair.partition("=") for pair in pairs.split())}
    if unknown := changes.keys() - set(names_of(Workload, Role.NUMERICS, Role.PLACEMENT)):
        raise InputError(
            f"given names {reprlib.repr(min(unknown))}, which is no format or placement column; "
            "write pairs such as a_memory=dram_interleaved, or empty the cell"
        )
    return read_workload(cells_of(workload) | changes)


def case_cells(case: Case) -> dict[str, Any]:
    """Device, workload and plan. `read_row(cells).case()` makes the same case of them again."""
    used, given = cells_of(case.workload), cells_of(case.given)
    pairs = [f"{name}={'' if cell is None else cell}" for name, cell in given.items() if cell != used[name]]
    return board_cells(case.board) | used | {"given": " ".join(pairs) or None} | cells_of(case.plan)


def read_board(cells: Mapping[str, object]) -> Board:
    values = parse_cells((*columns.DEVICE, columns.BOARD_DEFINITION), cells)
    name, chip = values.pop("board", None), values.pop("chip", None)
    defined = _defined_board(values.pop("board_definition", None))
    if defined and name in (None, defined.name):
        board = defined
    else:
        board = load_board(name) if name else BOARD_OF_CHIP.get(chip, DEFAULT_BOARD)
    require_chip(board, chip)
    return board.with_overrides(**values)


def _defined_board(definition: str | None) -> Board | None:
    if definition is None:
        return None
    try:
        return board_from_figures(dict(json.loads(definition)), source="the row's board_definition")
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError(f"board_definition is damaged ({error}); empty the cell, and name a board") from None


def board_cells(board: Board) -> dict[str, Any]:
    overrides: dict[str, Any] = {
        "device_grid": str(board.grid),
        "clock_mhz": board.clock_mhz,
        "l1_reserved_bytes": board.l1_reserved_bytes,
        "ttnn_version": stored(board.ttnn_version),
    }
    shipped = BOARDS.get(board.name)
    is_shipped = shipped and board.l1_bytes == shipped.l1_bytes and board == shipped.with_overrides(**overrides)
    definition = None if is_shipped else json.dumps(board_figures(board))
    return {"board": board.name, "chip": str(board.chip.name), **overrides, "board_definition": definition}


def as_flags(cells: Mapping[str, object]) -> list[str]:
    """The words of a command line that gives those cells. An empty one has none."""
    words = []
    for name, cell in cells.items():
        if cell is not None and name in columns.COLUMNS and columns.COLUMNS[name].kind is bool:
            words.append(flag_of(name if cell else f"no_{name}"))
        elif cell is not None:
            words += [flag_of(name), str(cell)]
    return words


def overlay(*layers: Mapping[str, object]) -> dict[str, object]:
    """Each layer's cells over the last's. A layer that names a board or a family drops what went with the old one."""
    cells: dict[str, object] = {}
    for layer in layers:
        for keys, group in (
            (("board", "chip"), (*columns.DEVICE[:4], columns.BOARD_DEFINITION)),
            (("family",), columns.PLAN),
        ):
            if any(key in layer and cells.get(key) not in (None, layer[key]) for key in keys):
                cells = {name: cell for name, cell in cells.items() if all(name != column.name for column in group)}
        cells |= layer
    return cells


def with_defaults(cells: Mapping[str, object], defaults: Mapping[str, object]) -> dict[str, object]:
    """The row with its empty cells filled. A row that names a board, or another chip, keeps its own board."""
    own = parse_cells(columns.INPUT, cells)
    if "board" in own or "board_definition" in own or own.get("chip") not in (None, read_board(defaults).chip.name):
        defaults = {name: cell for name, cell in defaults.items() if name not in ("board", "chip", "board_definition")}
    if "experts" not in own and "experts" not in defaults:  # it is meant for the input's sparse matmuls
        defaults = {name: cell for name, cell in defaults.items() if name != "active_experts"}
    return {**cells, **defaults, **own}
