"""Pairing the layers of two or more runs."""

from collections.abc import Mapping

import polars as pl

from autotune.tables import columns
from autotune.views.configs import differences
from autotune.views.layers import SHAPE

WORKLOAD = tuple(dict.fromkeys(column.name for column in (*columns.WORKLOAD, *columns.ATTENTION)))
_DEVICE = tuple(column.name for column in columns.DEVICE)

# From the closest likeness to the loosest. What one leaves unpaired goes on to the next.
_LIKENESSES = (
    ("name", *WORKLOAD, *_DEVICE, "scenario"),
    ("name", *WORKLOAD, "scenario"),
    ("name", *WORKLOAD),
    ("name", *SHAPE, *_DEVICE),
    ("name", *SHAPE),
    WORKLOAD,
)


def match(sides: Mapping[str, pl.DataFrame]) -> pl.DataFrame:
    """The layers of all sides, by label, in one frame.

    `match` is the first side's `layer` that a row is paired with, or null. A paired row of a later side
    has its `time_ratio` to that layer, and what `differs` from it.
    """
    first, *others = (layers.with_columns(side=pl.lit(label)) for label, layers in sides.items())
    paired = [_paired(first, other) for other in others]
    found = pl.concat([frame["match"] for frame in paired]).drop_nulls().to_list()
    reference = first.with_columns(match=pl.when(pl.col("layer").is_in(found)).then("layer"))
    return pl.concat([reference, *paired], how="diagonal")


def _paired(first: pl.DataFrame, other: pl.DataFrame) -> pl.DataFrame:
    pairs = pl.DataFrame(schema={"match": first["layer"].dtype, "layer": other["layer"].dtype})
    for likeness in _LIKENESSES:
        left = _keyed(first.join(pairs, left_on="layer", right_on="match", how="anti"), likeness)
        right = _keyed(other.join(pairs, on="layer", how="anti"), likeness)
        pairs = pl.concat([pairs, left.rename({"layer": "match"}).join(right, on="key").drop("key")])
    other = other.join(pairs, on="layer", how="left", maintain_order="left")
    references = first.rows_by_key("layer", named=True, unique=True, include_key=True)
    couples = [(references.get(row["match"]), row) for row in other.iter_rows(named=True)]
    return other.with_columns(
        time_ratio=pl.Series([old and new["call_ns"] / old["call_ns"] for old, new in couples], dtype=pl.Float64),
        differs=pl.Series([old and differences(old, new) for old, new in couples], dtype=pl.String),
    )


def _keyed(layers: pl.DataFrame, likeness: tuple[str, ...]) -> pl.DataFrame:
    """Rows that are alike pair in order, and only with as many on the other side."""
    keyed = layers.sort("layer").select("layer", key=pl.struct(likeness).struct.json_encode())
    return keyed.with_columns(
        key=pl.concat_str("key", pl.len().over("key"), pl.int_range(pl.len()).over("key"), separator=" ")
    )
