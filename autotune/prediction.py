"""`predict`: the result columns for every row of a table."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import polars as pl
from cost_models.defaults import complete_plan

from autotune.calibration import load_calibration
from autotune.readers.inputs import load_table
from autotune.results import result_cells
from autotune.tables import columns
from autotune.tables.cells import parse_cell, stored
from autotune.tables.frames import schema_of
from autotune.tables.rows import Row, plan_cells, read_row
from autotune.tuning import evaluate_default
from cost_models.calibration import Calibration
from cost_models.errors import InputError
from cost_models.evaluation import evaluate
from cost_models.formats import FORMAT_VERSION
from cost_models.hardware import Board


def predict(
    table: pl.DataFrame | Path | str,
    *,
    board: Board | Path | str | None = None,
    calibration: Calibration | Path | str | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> pl.DataFrame:
    """The table's rows, in order, with their plans completed and the result columns added.

    `table` may be a profiler's CSV. `board` serves the rows that name none.
    """
    calibration = load_calibration(calibration)
    frame = load_table(table, board=board)
    rows = [_numbered_row(number, cells) for number, cells in enumerate(frame.iter_rows(named=True), start=1)]
    default_of = cache(partial(evaluate_default, calibration=calibration))
    predicted = []
    for row in rows:
        predicted.append(_predicted_cells(row, calibration, default_of))
        if progress:
            progress(len(predicted), len(rows))
    return _typed(frame).with_columns(
        *pl.DataFrame(predicted, schema=schema_of((*columns.PLAN, *columns.RESULT))),
        calibration=pl.lit(calibration.identity),
        format_version=pl.lit(FORMAT_VERSION, pl.Int64),
    )


def _numbered_row(number: int, cells: dict[str, Any]) -> Row:
    try:
        return read_row(cells)
    except InputError as error:
        raise InputError(f"row {number} of the table: {error}") from None


def _predicted_cells(row: Row, calibration: Calibration, default_of: Callable[..., Any]) -> dict[str, Any]:
    timed = {"timing": row.timing, "calls_per_sync": row.calls_per_sync}
    try:
        plan = complete_plan(row.workload, row.board, row.plan_cells)
        evaluation = evaluate(row.workload, row.board, plan, calibration, **timed)
    except InputError as error:
        return {name: stored(value) for name, value in row.plan_cells.items()} | {"legal": 0, "reason": str(error)}
    return plan_cells(plan) | result_cells(evaluation, default_of(row.workload, row.board, **timed))


def _typed(frame: pl.DataFrame) -> pl.DataFrame:
    """The frame with its vocabulary columns in their own types and spellings."""
    present = [column for column in columns.INPUT if column.name in frame.columns and column.kind is not str]
    cells = {column.name: [stored(parse_cell(column, cell)) for cell in frame[column.name]] for column in present}
    return frame.with_columns(*pl.DataFrame(cells, schema=schema_of(present)))
