"""The rows of an input, as cells that have not been judged yet."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from cost_models.columns import stored


class Unusable(NamedTuple):
    """A matmul of a profile that the vocabulary cannot describe."""

    place: str
    name: str
    reason: str


class ProfiledTime(NamedTuple):
    """Measured kernel time of one model run on one chip."""

    all_ops_ns: float
    matmul_ns: float  # with the matmuls that are unusable

    @property
    def matmul_share(self) -> float:
        return self.matmul_ns / self.all_ops_ns


@dataclass(frozen=True, kw_only=True)
class Listing:
    """Matmuls in the vocabulary's columns, and what the user should know of how they were read."""

    table: pl.DataFrame
    places: tuple[str, ...]  # where each row is from, such as "line 7"
    notes: tuple[str, ...] = ()
    unusable: tuple[Unusable, ...] = ()
    profiled: ProfiledTime | None = None


def text_frame(rows: Sequence[Mapping[str, object]]) -> pl.DataFrame:
    """Rows as a CSV would give them: text or null, to be judged row by row."""
    names = dict.fromkeys(name for row in rows for name in row)
    cells = {name: [None if row.get(name) is None else str(stored(row[name])) for row in rows] for name in names}
    return pl.DataFrame(cells, schema=dict.fromkeys(names, pl.String))
