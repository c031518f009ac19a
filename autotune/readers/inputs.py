"""One door for every table that a command takes."""

from pathlib import Path

import polars as pl

from autotune.tables.files import read_table, with_canonical_names
from cost_models.hardware import Board


def load_table(source: pl.DataFrame | Path | str, *, board: Board | Path | str | None = None) -> pl.DataFrame:
    """A table in the vocabulary's columns."""
    if isinstance(source, pl.DataFrame):
        return with_canonical_names(source, source="the table")
    return read_table(source)
