"""`predict`: the result columns for every row of a table."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import polars as pl

from autotune.readers.inputs import Source, load_listing, naming_cells
from autotune.readers.listing import Listing
from autotune.search.tuning import Progress, evaluate_default
from autotune.store.calibration_files import load_calibration
from autotune.store.result_tables import result_cells
from autotune.tables import columns
from autotune.tables.cells import parse_cell
from autotune.tables.frames import schema_of
from autotune.tables.rows import Row, read_row, with_defaults
from cost_models.columns import cells_of, stored
from cost_models.cycles.calibration import Calibration
from cost_models.defaults.completion import completed_case
from cost_models.errors import InputError
from cost_models.evaluation import Evaluation, evaluate
from cost_models.problem.hardware import Board
from cost_models.versions import FORMAT_VERSION


def predict(
    table: Source | Listing,
    *,
    board: Board | Path | str | None = None,
    calibration: Calibration | Path | str | None = None,
    progress: Progress | None = None,
) -> pl.DataFrame:
    """The table's rows, in order, with their plans completed and the result columns added.

    `table` may be a profiler's CSV. `board` serves the rows that name none.
    """
    calibration, defaults = load_calibration(calibration), naming_cells(board)
    listing = table if isinstance(table, Listing) else load_listing(table, cells=defaults)
    given = [column for column in columns.INPUT if column.name in (*listing.table.columns, *defaults)]
    rows, inputs = [], []
    for place, cells in zip(listing.places, listing.table.iter_rows(named=True), strict=True):
        try:
            filled = with_defaults(cells, defaults)
            rows.append(read_row(filled))
        except InputError as error:
            raise InputError(f"{place} of the table: {error}") from None
        inputs.append({column.name: stored(parse_cell(column, filled.get(column.name))) for column in given})

    default_of = cache(partial(evaluate_default, calibration=calibration))
    predicted = []
    for row, typed in zip(rows, inputs, strict=True):
        predicted.append(typed | _predicted_cells(row, calibration, default_of))
        if progress:
            progress(len(predicted), len(rows))
    return listing.table.with_columns(
        *pl.DataFrame(predicted, schema=schema_of((*given, *columns.PLAN, *columns.RESULT))),
        calibration=pl.lit(calibration.identity),
        format_version=pl.lit(FORMAT_VERSION, pl.Int64),
    )


def _predicted_cells(
    row: Row, calibration: Calibration, default_of: Callable[..., Evaluation | None]
) -> dict[str, Any]:
    timed: dict[str, Any] = {"timing": row.timing, "calls_per_sync": row.calls_per_sync}
    try:
        case = completed_case(row.workload, row.board, row.plan_cells, row.given)
        evaluation = evaluate(case, calibration, **timed)
    except InputError as error:
        return {"legal": 0, "reason": str(error)}
    return cells_of(case.plan) | result_cells(evaluation, default_of(row.workload, row.board, **timed))
