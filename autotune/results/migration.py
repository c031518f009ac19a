"""Opening a stored table of any format, as this release would have written it."""

from pathlib import Path

import polars as pl

from autotune.results.layer_table import LAYER_SCHEMA, LAYERS_FILE
from autotune.results.result_tables import TRIALS_FILE
from autotune.tables import columns
from autotune.tables.frames import schema_of
from cost_models.columns import stored
from cost_models.errors import InputError
from cost_models.versions import check_format_version

CONFIG_COLUMNS = tuple(
    column for column in columns.COLUMNS.values() if column not in (*columns.LABEL, *columns.MEASUREMENT)
)

# What a column is where it is missing, if not its default. Format 1 compared predictions only, and paid for no move.
_DERIVED = {
    "move_ns": pl.lit(0),
    "before_ns": pl.coalesce("baseline_ns", "predicted_ns"),
    "after_ns": pl.col("predicted_ns"),
}


def scan_stored(path: Path) -> pl.LazyFrame:
    """A table of a run or a sweep, with every column that such a table has today."""
    if not path.is_file():
        raise InputError(f"{path} is missing; name a folder that `autotune run` or `autotune sweep` has finished")
    table = pl.scan_parquet(path, glob=False)
    try:
        versions = table.select("format_version").unique().collect().to_series().to_list()
        for version in versions:
            check_format_version(version, path)
        table = migrated(_with_input_set_aside(table) if 1 in versions else table, path.name)
        table.collect_schema()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
        raise InputError(f"{path} is damaged, or autotune did not write it; run the tuning again") from None
    return table


def migrated(table: pl.LazyFrame, file_name: str) -> pl.LazyFrame:
    """The table that is stored under that name, with defaults for the columns that it lacks."""
    wanted = () if file_name == LAYERS_FILE else columns.PLAN if file_name == TRIALS_FILE else CONFIG_COLUMNS
    defaults = {column.name: stored(column.default) for column in wanted}
    schema, present = schema_of(wanted) or LAYER_SCHEMA, table.collect_schema()
    return table.with_columns(
        _DERIVED.get(name, pl.lit(defaults.get(name))).cast(kind).alias(name)
        for name, kind in schema.items()
        if name not in present
    )


def _with_input_set_aside(table: pl.LazyFrame) -> pl.LazyFrame:
    """Format 1 passed the input's unknown columns through, after its own. Some of their names are ours by now."""
    names = table.collect_schema().names()
    passed = names[names.index("measured_ns") + 1 :] if "measured_ns" in names else []
    ours = {*LAYER_SCHEMA, *columns.COLUMNS} - {"scenario", "baseline", *columns.TENSOR_COLUMNS}
    return table.rename({name: f"input_{name}" for name in passed if name in ours})
