"""Polars frames whose vocabulary columns have the same types whatever their cells hold."""

import io
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import polars as pl

from autotune.tables.columns import COLUMNS
from cost_models.columns import Column

_TYPES: dict[type, type[pl.DataType]] = {int: pl.Int64, bool: pl.Int64, float: pl.Float64}


def schema_of(columns: Iterable[Column]) -> dict[str, type[pl.DataType]]:
    return {column.name: _TYPES.get(column.kind, pl.String) for column in columns}


def frame_of(rows: Sequence[Mapping[str, Any]]) -> pl.DataFrame:
    """Rows of stored cells as a frame. Columns outside the vocabulary get the type that polars infers."""
    names = dict.fromkeys(name for row in rows for name in row)
    known = schema_of(COLUMNS[name] for name in names if name in COLUMNS)
    return pl.DataFrame({name: [row.get(name) for row in rows] for name in names}, schema_overrides=known, strict=False)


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
