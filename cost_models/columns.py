"""Fields that are table columns. Flags, schemas, validation and the lists of knobs derive from their annotations."""

import math
import reprlib
from dataclasses import MISSING, fields
from enum import Enum, auto
from functools import cache
from typing import Annotated, Any, NamedTuple, TypeVar, get_args, get_origin

from cost_models.errors import InputError
from cost_models.vocabulary import switch, whole_number


class Role(Enum):
    """What a column decides."""

    SHAPE = auto()  # of a workload: what is computed
    NUMERICS = auto()  # how exactly
    PLACEMENT = auto()  # and where its tensors lie
    GRID = auto()  # of a plan: the cores that it may use
    PER_CORE = auto()  # each core's share
    BLOCKING = auto()  # how a core works through its share
    ORDER = auto()  # how the shares are laid out, which changes what the program does
    FEEDING = auto()  # how operands reach the cores, which is free only in the `custom` family
    GUARD = auto()  # a precaution that the user asks for, and no search varies


class Cell(NamedTuple):
    """Annotates a field that is a column."""

    meaning: str
    role: Role | None = None
    bounds: tuple[float, float] | None = None


class Column(NamedTuple):
    name: str
    kind: type  # int, float, bool, str, or a class with `parse`
    meaning: str
    role: Role | None = None
    bounds: tuple[float, float] | None = None
    default: Any = None  # also where a value is required


def columns_of(owner: type, *roles: Role) -> tuple[Column, ...]:
    """The columns of a dataclass, or those that have one of the roles."""
    return _columns(owner, roles)


@cache
def _columns(owner: type, roles: tuple[Role, ...]) -> tuple[Column, ...]:
    found = []
    for field in fields(owner):
        if get_origin(field.type) is Annotated:
            hint, cell = get_args(field.type)
            kind = int if isinstance(hint, TypeVar) else (get_args(hint) or (hint,))[0]
            found.append(
                Column(field.name, kind, **cell._asdict(), default=None if field.default is MISSING else field.default)
            )
    return tuple(column for column in found if not roles or column.role in roles)


def names_of(owner: type, *roles: Role) -> tuple[str, ...]:
    return tuple(column.name for column in columns_of(owner, *roles))


def flag_of(name: str) -> str:
    """A column as the command line spells it."""
    return f"--{name.replace('_', '-')}"


def settle(value: Any) -> None:
    """Check the columns of a frozen dataclass, and turn any that were given as text into their kind."""
    for column in columns_of(type(value)):
        cell = getattr(value, column.name)
        if cell is not getattr(type(value), column.name, MISSING):  # a default needs no check
            object.__setattr__(value, column.name, checked(column, cell))


def checked(column: Column, cell: Any) -> Any:
    if column.kind is bool:
        return switch(cell, column.name)
    if column.bounds is None:
        return column.kind.parse(cell, column.name)  # type: ignore[attr-defined]
    low, high = column.bounds
    if column.kind is int:
        return whole_number(cell, column.name, int(low), int(high))
    if not isinstance(cell, int | float) or math.isnan(cell) or not low <= cell <= high:
        raise InputError(f"{column.name} is {reprlib.repr(cell)}; use a number from {low:,} to {high:,}")
    return float(cell)


def stored(value: object) -> Any:
    """A value as tables and JSON hold it: switches are 0 or 1, and words, grids and the like are text."""
    if isinstance(value, bool):
        return int(value)
    return str(value) if isinstance(value, Enum) or hasattr(value, "parse") else value


def cells_of(value: Any, *roles: Role) -> dict[str, Any]:
    """The columns of a workload, a plan or a board, as tables hold them."""
    return {name: stored(getattr(value, name)) for name in names_of(type(value), *roles)}
