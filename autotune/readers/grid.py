"""A TOML grid: the product of lists of table columns."""

import math
import re
import reprlib
import tomllib
from collections.abc import Iterator, Mapping
from itertools import product
from pathlib import Path

from autotune.model.listing import Listing, text_frame
from autotune.readers.ttnn_columns import TTNN_COLUMNS, nearest_column
from autotune.support.files import read_text
from autotune.tables.cells import parse_cell
from autotune.tables.columns import COLUMNS
from autotune.tables.sheets import fold
from cost_models.columns import stored
from cost_models.errors import InputError
from cost_models.vocabulary import Grid

MAX_GRID_FILE_BYTES = 4 * 2**20
MAX_GRID_POINTS = 100_000
MAX_GRID_KEYS = 100

Axis = list[dict[str, object]]  # each choice sets one or more columns
_KEYS = (*COLUMNS, *TTNN_COLUMNS, "shape")
_TTNN_GRIDS = ("compute_with_storage_grid_size", "core_grid")
_DEVICE = ("board", "chip", "device_grid", "clock_mhz")  # totals are split by these anyway


def read_grid(path: Path) -> Listing:
    """A key is a column or `shape`, with one value or a list. The entries of a `[[list]]` each set several columns."""
    text = read_text(path, max_bytes=MAX_GRID_FILE_BYTES)
    try:
        rows = _product(list(_axes(tomllib.loads(text))))
    except (ValueError, RecursionError) as error:
        raise InputError(f"grid file {path}: {error}") from None
    return Listing(table=text_frame(rows), places=tuple(f"point {number}" for number in range(1, len(rows) + 1)))


def _product(axes: list[Axis]) -> list[dict[str, object]]:
    if not axes:
        raise InputError('it is empty; list the values of some columns, such as shape = ["32x4096x4096"]')
    if (points := math.prod(map(len, axes))) > MAX_GRID_POINTS:
        raise InputError(f"its lists make {points:,} points, past the limit of {MAX_GRID_POINTS:,}; shorten some")
    names = [name for axis in axes for name in dict.fromkeys(name for choice in axis for name in choice)]
    if len(names) > MAX_GRID_KEYS:
        raise InputError(f"it has {len(names):,} keys, past the limit of {MAX_GRID_KEYS}")
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(f"{twice[0]} is set in two places; keep one")
    alternatives = [axis for axis in axes if len(axis) > 1 and not _is_layers(axis)]
    varied = [name for axis in alternatives for name in axis[0] if name not in _DEVICE]
    rows: list[dict[str, object]] = []
    for point in product(*axes):
        cells = {name: cell for choice in point for name, cell in choice.items()}
        scenario = ", ".join(f"{name}={stored(cells.get(name))}" for name in varied)
        rows.append({"scenario": scenario or None, **cells})
    return rows


def _is_layers(axis: Axis) -> bool:
    """Such an axis lists the matmuls of one model, whose times add up. The other axes list alternatives."""
    return any("k" in choice or "n" in choice for choice in axis)


def _axes(document: Mapping[str, object]) -> Iterator[Axis]:
    for key, value in document.items():
        if isinstance(value, dict):  # a heading only groups keys
            yield from _axes(value)
        elif not isinstance(value, list) or _is_one_value(key, value):
            yield [_cells(key, value)]
        elif not value:
            raise InputError(f"{reprlib.repr(key)} is an empty list, which leaves no point; fill or remove it")
        elif all(isinstance(entry, dict) for entry in value):
            yield [{name: cell for item in entry.items() for name, cell in _cells(*item).items()} for entry in value]
        elif _column(key) in _KEYS:
            yield [_cells(key, each) for each in value]
        else:
            advice = f"; did you mean {nearest}?" if (nearest := nearest_column(key)) else ""
            raise InputError(f"{reprlib.repr(key)} is no column{advice}")


def _column(key: str) -> str:
    """Lists invite plurals: `boards`, `shapes`, `fidelities`."""
    name = fold(key)
    spellings = (name, name.removesuffix("s"), name.removesuffix("es"), re.sub("ies$", "y", name))
    return next((spelling for spelling in spellings if spelling in _KEYS), key)


def _is_one_value(key: str, value: list[object]) -> bool:
    """`shape = [32, 4096, 4096]` and `device_grid = [8, 7]` are not lists of choices."""
    name = _column(key)
    has_parts = name == "shape" or (name in COLUMNS and COLUMNS[name].kind is Grid) or name in _TTNN_GRIDS
    return has_parts and bool(value) and all(isinstance(part, int) for part in value)


def _cells(key: str, value: object) -> dict[str, object]:
    name = _column(key)
    if isinstance(value, list) and _is_one_value(key, value):
        value = "x".join(map(str, value))
    if isinstance(value, list | dict):
        raise InputError(f"{reprlib.repr(key)} holds {reprlib.repr(value)} where one value belongs")
    if name != "shape":
        return {name: parse_cell(COLUMNS[name], value) if name in COLUMNS else value}
    sizes = re.split("[xX\u00d7]", str(value))
    if len(sizes) != 3:
        raise InputError(f'shape is {reprlib.repr(value)}; write MxKxN, such as "32x4096x14336"')
    return {side: parse_cell(COLUMNS[side], size) for side, size in zip("mkn", sizes, strict=True)}
