"""The kinds of row that a table may hold beside matmuls. A row's `op` says which kind it is."""

import reprlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from autotune.tables.attention import (
    ATTENTION_ROW,
    DECODE,
    attention_results,
    decode_results,
    read_attention_row,
    read_decode_row,
)
from autotune.tables.collectives import COLLECTIVE, collective_results, read_collective
from autotune.tables.moves import MOVE, move_results, read_move
from autotune.tables.sheets import fold
from cost_models.attention.call import Attention
from cost_models.attention.decode import DecodeAttention
from cost_models.columns import Column
from cost_models.cycles.calibration import Calibration
from cost_models.cycles.collectives import CollectiveKind
from cost_models.cycles.passes import OpKind
from cost_models.errors import InputError

Read = TypeVar("Read")


@dataclass(frozen=True)
class RowKind(Generic[Read]):
    """How one kind of row is read and priced."""

    ops: tuple[str, ...]  # the words in `op` that make a row this kind
    columns: tuple[Column, ...]  # its own; the columns of the device and of a measurement serve every kind
    read: Callable[[Mapping[str, object]], Read]  # raises InputError for a bad cell
    results: Callable[[Read, Calibration], Mapping[str, Any]]  # result columns, and any of its own that it completes


ROW_KINDS: tuple[RowKind[Any], ...] = (
    RowKind(tuple(OpKind), MOVE, read_move, move_results),
    RowKind(tuple(CollectiveKind), COLLECTIVE, read_collective, collective_results),
    RowKind((Attention.OP,), ATTENTION_ROW, read_attention_row, attention_results),
    RowKind((DecodeAttention.OP,), DECODE, read_decode_row, decode_results),
)


def op_of(cells: Mapping[str, object]) -> str:
    """A row's `op`. It is empty for a matmul, which has sizes and may use `op` as a label."""
    op, *sizes = (str(cells.get(name) or "").strip() for name in ("op", "m", "k", "n"))
    return "" if any(sizes) else op


def kind_of(cells: Mapping[str, object]) -> RowKind[Any] | None:
    """The kind of a row, or None for a matmul."""
    if not (op := op_of(cells)):
        return None
    for kind in ROW_KINDS:
        if fold(op) in kind.ops:
            return kind
    known = ", ".join(word for kind in ROW_KINDS for word in kind.ops)
    raise InputError(f"op is {reprlib.repr(op)}; give m, k and n for a matmul, or use one of {known}")


def own_columns() -> frozenset[str]:
    """The names of the columns that any of these kinds has."""
    return frozenset(column.name for kind in ROW_KINDS for column in kind.columns)
