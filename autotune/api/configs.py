"""A config in any form that users have one: a plan, table cells, pasted text or a row of a result."""

import reprlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import polars as pl

from autotune.readers.inputs import load_table
from autotune.readers.ttnn_text import parse_ttnn_text
from autotune.store.result_tables import BEST_FILE, scan_stored
from autotune.tables import columns
from autotune.tables.cells import parse_cells
from codegen.log_lines import parse_cfg
from cost_models.defaults.completion import complete_plan
from cost_models.errors import InputError
from cost_models.plans.plan import Plan
from cost_models.problem.hardware import Board
from cost_models.problem.workload import Workload

MAX_CONFIG_BYTES = 2**20

PlanSource = Plan | Mapping[str, object] | str | None


def resolve_plan(workload: Workload, board: Board, source: PlanSource) -> Plan:
    """A whole plan. Gaps are filled as ttnn would fill them, so None is ttnn's default."""
    if isinstance(source, Plan):
        return source
    cells = pasted_cells(source) if isinstance(source, str) else source or {}
    return complete_plan(workload, board, parse_cells(columns.PLAN, cells))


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
