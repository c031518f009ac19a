"""One cell, between what people type or polars stores and the value that it means."""

import math
import re
import reprlib
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from functools import cache
from typing import Any

from autotune.tables.numbers import plain_number
from cost_models.columns import Column, checked
from cost_models.errors import InputError
from cost_models.vocabulary import Word

_MAX_NUMBER = 2**62
_PLACEHOLDERS = {"nan", "na", "n/a", "#n/a", "null", "none", "-"}
_SWITCHES = dict.fromkeys(("1", "1.0", "true", "yes", "y", "on"), True) | dict.fromkeys(
    ("0", "0.0", "false", "no", "n", "off"), False
)
_UNDECODED = re.compile(r"[\ud800-\udfff]")  # what Python makes of such bytes in a flag
_PLAIN = re.compile(r"-?[0-9]+(\.[0-9]+)?")


def parse_cell(column: Column, cell: object) -> Any:
    """The value of a cell, or None if it is empty."""
    if cell is None:
        return None
    text = str(cell).strip()
    if column.kind is str:
        if _UNDECODED.search(text):
            raise InputError(f"{column.name} is {reprlib.repr(text)}, which is not UTF-8 text; type it again")
        return text or None
    if not text or text.lower() in placeholders(column):
        return None
    if hasattr(column.kind, "parse"):
        return column.kind.parse(cell, column.name)
    if column.kind is bool:
        if text.lower() not in _SWITCHES:
            raise InputError(f"{column.name} is {reprlib.repr(text)}; use 0 or 1")
        return _SWITCHES[text.lower()]
    return _parse_number(column, text)


@cache
def placeholders(column: Column) -> frozenset[str]:
    """What programs and people write for an empty cell, but for the words that have a meaning in this column."""
    if column.kind is str:
        return frozenset()
    return frozenset(_PLACEHOLDERS.difference(column.kind) if issubclass(column.kind, Word) else _PLACEHOLDERS)


def _parse_number(column: Column, text: str) -> int | float:
    problem = f"{column.name} is {reprlib.repr(text)}"
    plain = plain_number(text, marks="", is_whole=column.kind is int, where=column.name)
    if not _PLAIN.fullmatch(plain):
        raise InputError(f"{problem}; use a number, without a unit")
    number = Decimal(plain)
    if number.copy_abs() > _MAX_NUMBER:
        raise InputError(f"{problem}, which is far too large; check its unit")
    if column.kind is float:
        return float(number)
    if number != math.floor(number):
        raise InputError(f"{problem}; use a whole number")
    return int(number)


def parse_cells(columns: Iterable[Column], cells: Mapping[str, object]) -> dict[str, Any]:
    """The values of those of `columns` that are not empty."""
    values = {column.name: parse_cell(column, cells.get(column.name)) for column in columns}
    return {name: value for name, value in values.items() if value is not None}


def parse_bounded_cells(columns: Sequence[Column], cells: Mapping[str, object]) -> dict[str, Any]:
    """The values of `parse_cells`, held to their columns' bounds, for values that no dataclass checks later."""
    values = parse_cells(columns, cells)
    bounded = [column for column in columns if column.bounds and column.name in values]
    return values | {column.name: checked(column, values[column.name]) for column in bounded}
