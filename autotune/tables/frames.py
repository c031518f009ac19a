"""Polars frames whose vocabulary columns have the same types whatever their cells hold."""

import io
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from autotune.tables.columns import ATTENTION_ONLY, COLUMNS
from cost_models.columns import Column
from cost_models.plans.distinct import Places

_TYPES: dict[type, type[pl.DataType]] = {int: pl.Int64, bool: pl.Int64, float: pl.Float64}
NESTED_TYPES = {
    "findings": pl.List(pl.Struct({"name": pl.String, "message": pl.String, "is_own": pl.Boolean})),
    "move_times": pl.List(pl.Struct({"name": pl.String, "ns": pl.Float64})),
    "terms": pl.List(pl.Struct({"name": pl.String, "cycles": pl.Float64})),
}
_OTHER_TYPES: dict[str, Any] = {**NESTED_TYPES, "moves": pl.String, "workload_id": pl.Int64, "trial": pl.Int64}


def schema_of(columns: Iterable[Column]) -> dict[str, type[pl.DataType]]:
    return {column.name: _TYPES.get(column.kind, pl.String) for column in columns}


def frame_of(rows: Sequence[Mapping[str, Any]]) -> pl.DataFrame:
    """Rows of stored cells as a frame. Columns outside the vocabulary get the type that polars infers."""
    names = dict.fromkeys(name for row in rows for name in row)
    return frame_of_columns({name: [row.get(name) for row in rows] for name in names})


def frame_of_columns(cells: Mapping[str, Sequence[Any]]) -> pl.DataFrame:
    """A table of columns of stored cells."""
    known = schema_of(column for name, column in (COLUMNS | ATTENTION_ONLY).items() if name in cells)
    known |= {name: kind for name, kind in _OTHER_TYPES.items() if name in cells}
    nested = {name: _nested(name, cells[name]) for name in NESTED_TYPES if name in cells}
    return pl.DataFrame({**cells, **nested}, schema_overrides=known, strict=False)


def _nested(name: str, cells: Sequence[Any]) -> pl.Series:
    """Given them as a column, polars would make a frame of each cell, which is many times slower."""
    rows = [{name: cell} for cell in cells]
    return pl.DataFrame(rows, schema={name: NESTED_TYPES[name]}, strict=False).to_series()


class FrameBuilder:
    """Columns that are filled in any order, some rows at a time. A cell that is never filled is empty."""

    def __init__(self, height: int, schema: Mapping[str, type[pl.DataType]]) -> None:
        self._height, self._schema = height, schema
        self._columns: dict[str, NDArray[Any]] = {}

    def put(self, places: Places, cells: Mapping[str, Any]) -> None:
        """Each cell is one value for all those rows, or a column of them."""
        for name, cell in cells.items():
            if name not in self._columns:
                is_text = self._schema[name] is pl.String
                self._columns[name] = np.full(self._height, None, dtype=object if is_text else np.float64)
            self._columns[name][places] = cell

    def frame(self) -> pl.DataFrame:
        """The columns that were filled at all. The builder is then empty."""
        return pl.DataFrame([self._series(name, self._columns.pop(name)) for name in list(self._columns)])

    def _series(self, name: str, cells: NDArray[Any]) -> pl.Series:
        if cells.dtype == object:
            return pl.Series(name, cells.tolist(), dtype=pl.String, strict=False)
        return pl.Series(name, cells, nan_to_null=True).cast(self._schema[name], strict=False)


def as_text(column: pl.Series) -> pl.Series:
    """A column of any type as text."""
    if column.dtype.is_numeric() or column.dtype in (pl.String, pl.Categorical, pl.Null):
        return column.cast(pl.String)
    return pl.Series(column.name, [None if cell is None else str(cell) for cell in column.to_list()], dtype=pl.String)


def first_rows(column: pl.Series, mask: pl.Series) -> dict[Any, int]:
    """Each distinct cell where the mask holds, with the first row that has it."""
    rows = mask.arg_true()
    rows = rows.filter(column.gather(rows).is_first_distinct())
    return dict(zip(column.gather(rows), rows, strict=True))


def parquet_bytes(frame: pl.DataFrame) -> bytes:
    buffer = io.BytesIO()
    frame.write_parquet(buffer)
    return buffer.getvalue()


def total(name: str) -> pl.Expr:
    """A column's sum, which is empty where all its cells are."""
    return pl.when(pl.col(name).count() > 0).then(pl.col(name).sum())


def per_call(name: str) -> pl.Expr:
    """A column's mean over the calls that have it."""
    count = pl.col("count").clip(lower_bound=1)
    calls = count.filter(pl.col(name).is_not_null()).sum()
    return pl.when(calls > 0).then((pl.col(name) * count).sum() / calls)
