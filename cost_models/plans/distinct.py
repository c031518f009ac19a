"""Applying a function of single values to columns, once for each distinct row."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import fields, is_dataclass, replace
from functools import cache
from itertools import repeat
from types import NoneType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cost_models.errors import InputError
from cost_models.plans.arrays import Bools, Figure, uniform

Places = NDArray[np.intp]

_SINGLE_VALUES = (int, str, NoneType)


def per_distinct(function: Callable[..., Any], *values: Any, by: Sequence[Any] | None = None) -> Figure:
    """`function(*values)`, where a value may be a column, or a dataclass or a tuple that holds columns.

    The result has columns wherever its rows differ. Rows are told apart by all their columns, or by those of `by`.
    """
    if not (columns := columns_in(values)):
        return function(*values)
    shape = np.broadcast_shapes(*(column.shape for column in columns))
    keys = columns if by is None else columns_in(tuple(by))
    firsts, groups = _distinct([_flat(key, shape) for key in keys], int(np.prod(shape)))
    results = []
    for row in zip(*(_cells(value, shape, firsts) for value in values), strict=False):
        try:
            results.append(function(*row))
        except InputError as error:
            results.append(error)
    _raise_refusals(results, groups)
    return _stacked(results, groups.reshape(shape))


def words_where(mask: Bools, wording: Callable[..., str], *values: Any) -> Figure:
    """`wording(*values)` for the rows of the mask, and an empty text for the others."""
    if not isinstance(mask, np.ndarray):
        return per_distinct(wording, *values) if mask else ""
    words = np.full(mask.shape, "", dtype=object)
    if mask.any():
        words[mask] = per_distinct(wording, *(_taken(value, mask) for value in values))
    return words


def row_by_row(wording: Callable[..., str | None], texts: Sequence[Figure]) -> Figure:
    """`wording(*texts)`, where a text may be a column. Texts sort slowly, so equal rows meet in a cache."""
    if not any(isinstance(text, np.ndarray) for text in texts):
        return wording(*texts)
    rows = (text.tolist() if isinstance(text, np.ndarray) else repeat(text) for text in texts)
    return np.array(list(map(cache(wording), *rows)), dtype=object)


def columns_in(value: Any) -> list[NDArray[Any]]:
    if isinstance(value, np.ndarray):
        return [value]
    columns = []
    for part in _parts(value).values():
        if not isinstance(part, _SINGLE_VALUES):
            columns += columns_in(part)
    return columns


def _parts(value: Any) -> dict[Any, Any]:
    if isinstance(value, tuple):
        return dict(enumerate(value))
    kind: type = type(value)
    return {name: getattr(value, name) for name in _field_names(kind)}


@cache
def _field_names(kind: type) -> tuple[str, ...]:
    return tuple(field.name for field in fields(kind)) if is_dataclass(kind) else ()


def _parts_with_columns(value: Any) -> dict[Any, Any]:
    return {name: part for name, part in _parts(value).items() if columns_in(part)}


def _with_parts(value: Any, parts: dict[Any, Any]) -> Any:
    if not isinstance(value, tuple):
        return replace(value, **parts) if parts else value
    return getattr(value, "_make", tuple)(parts.get(place, part) for place, part in enumerate(value))


def _flat(column: NDArray[Any], shape: tuple[int, ...]) -> NDArray[Any]:
    return (column if column.shape == shape else np.broadcast_to(column, shape)).ravel()


def _distinct(keys: list[NDArray[Any]], size: int) -> tuple[Places, Places]:
    """A row of each distinct combination of the keys, and the number of each row's combination."""
    order = np.lexsort(keys[::-1]) if keys else np.arange(size)
    is_first = np.arange(size) == 0
    for key in (key[order] for key in keys):
        is_first[1:] |= key[1:] != key[:-1]
    groups = np.empty(size, dtype=np.intp)
    groups[order] = np.cumsum(is_first) - 1
    return order[is_first], groups


def _taken(value: Any, mask: NDArray[np.bool_]) -> Any:
    if isinstance(value, np.ndarray):
        return value[mask]
    return _with_parts(value, {name: _taken(part, mask) for name, part in _parts_with_columns(value).items()})


def _cells(value: Any, shape: tuple[int, ...], places: Places) -> Iterable[Any]:
    """The value as each of those rows has it."""
    if isinstance(value, np.ndarray):
        cells: list[Any] = _flat(value, shape)[places].tolist()
        return cells
    if not (parts := _parts_with_columns(value)):
        return repeat(value)
    rows = zip(*(_cells(part, shape, places) for part in parts.values()), strict=True)
    return (_with_parts(value, dict(zip(parts, row, strict=True))) for row in rows)


def _raise_refusals(results: list[Any], groups: Places) -> None:
    """Rows that were refused diverge from the others, until all of a part are refused in the same words."""
    refusals = [str(result) if isinstance(result, InputError) else "" for result in results]
    if any(refusals):
        uniform(np.unique(refusals, return_inverse=True)[1][groups])
        raise results[0]


def _stacked(results: list[Any], groups: Places) -> Any:
    first = results[0]
    if all(result == first for result in results):
        return first
    if isinstance(first, tuple):
        return _with_parts(
            first, {at: _stacked(list(part), groups) for at, part in enumerate(zip(*results, strict=True))}
        )
    if parts := _parts(first):
        return replace(first, **{name: _stacked([getattr(each, name) for each in results], groups) for name in parts})
    return np.array(results, dtype=object if isinstance(first, str) else None)[groups]
