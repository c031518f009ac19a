"""A config in any form that users have one: a plan, table cells, pasted text or a row of a result."""

import difflib
import reprlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import polars as pl

from autotune.readers.inputs import load_table
from autotune.readers.ttnn_text import parse_ttnn_text
from autotune.store.migration import scan_stored
from autotune.store.result_tables import BEST_FILE
from autotune.tables import columns
from autotune.tables.cells import parse_cells
from autotune.tables.rows import board_cells, overlay, read_row
from codegen.log_lines import parse_cfg
from codegen.ttnn_calls.spellings import COLUMN_OF_KEYWORD, GRID
from cost_models.columns import cells_of, stored
from cost_models.defaults.completion import complete_plan, completed_case
from cost_models.errors import InputError
from cost_models.families import case_of
from cost_models.families.common.case import Case
from cost_models.plans.plan import Plan
from cost_models.problem.hardware import DEFAULT_BOARD, Board
from cost_models.problem.workload import Workload
from cost_models.vocabulary import Grid

MAX_CONFIG_BYTES = 2**20

PlanSource = Plan | Mapping[str, object] | str | None


def resolve_case(workload: Workload, board: Board, source: PlanSource) -> tuple[Case, tuple[str, ...]]:
    """The case that the command line would make, and notes on what was assumed. None is ttnn's default.

    The workload and the board count as flags: what they set to other than its default overrides the source.
    """
    if isinstance(source, Plan):
        complete_plan(workload, board, cells_of(source))  # refuses feeds that the family does not have
        return case_of(workload, board, source), ()
    cells = pasted_cells(source) if isinstance(source, str) else _named_cells(source or {})
    device = board_cells(board)
    flags = _changed(cells_of(workload), {column.name: stored(column.default) for column in columns.WORKLOAD})
    if board != DEFAULT_BOARD:
        flags |= {name: cell for name, cell in device.items() if cell}
    row = read_row(overlay(cells, flags))
    is_own_board = not cells.keys().isdisjoint(device)
    return completed_case(row.workload, row.board if is_own_board else board, row.plan_cells, row.given), ()


def resolve_plan(workload: Workload, board: Board, source: PlanSource) -> Plan:
    return resolve_case(workload, board, source)[0].plan


def _changed(cells: Mapping[str, object], defaults: Mapping[str, object]) -> dict[str, object]:
    return {name: cell for name, cell in cells.items() if cell != defaults[name]}


def _named_cells(source: Mapping[str, object]) -> dict[str, object]:
    """A mapping's keys are columns, or ttnn's keywords for them. Of a result's row, only the plan is taken."""
    if "predicted_ns" in source:
        return parse_cells(columns.PLAN, source)
    cells: dict[str, object] = {}
    for key, cell in source.items():
        name = COLUMN_OF_KEYWORD.get(key, key)
        if name == GRID:
            cells["grid_x"], cells["grid_y"] = Grid.parse(cell, key)
        elif name in cells:
            raise InputError(f"{name} is given twice, once as {key}; keep one")
        elif name in columns.COLUMNS:
            cells[name] = cell
        else:
            nearest = difflib.get_close_matches(str(key).lower(), columns.COLUMNS, n=1)
            advice = f"did you mean {nearest[0]}?" if nearest else "`autotune explain --help` lists them as flags"
            raise InputError(f"the plan has a key {reprlib.repr(key)}, which is no column; {advice}")
    return cells


def pasted_cells(text: str) -> dict[str, object]:
    """The cells that a cfg line or a ttnn config gives."""
    return parse_cfg(text) if "LOGOS_MM_CFG" in text or "AUTOTUNE_PLAN" in text else parse_ttnn_text(text)


def stored_cells(source: Path, row: str | None) -> dict[str, Any]:
    """One row of a result folder or a table: the one with that name, or at that place counting from 1."""
    table = scan_stored(source / BEST_FILE).collect() if source.is_dir() else load_table(source)
    if row is None and table.height == 1:
        return table.row(0, named=True)
    if row is not None and "name" in table.columns:
        named = table.filter(pl.col("name").cast(pl.String) == row)
        if named.height == 1:
            return named.row(0, named=True)
    if row is not None and row in map(str, range(1, table.height + 1)):
        return table.row(int(row) - 1, named=True)
    problem = f"has {table.height} rows" if row is None else f"has no single row called {reprlib.repr(row)}"
    raise InputError(f"{source} {problem}; give --row a name, or a number from 1 to {table.height}")
