"""Finding the board that a user means: a shipped one, or their own TOML file."""

import reprlib
import tomllib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from autotune.support.files import read_text
from autotune.tables.cells import parse_cells
from cost_models.columns import Column, cells_of, columns_of
from cost_models.errors import InputError
from cost_models.problem.hardware import BOARD_OF_CHIP, BOARDS, Board, known_board
from cost_models.vocabulary import ChipName

MAX_BOARD_FILE_BYTES = 64 * 1024
FIGURES = columns_of(Board)
_IDENTITY = (
    Column("name", str, "A label."),
    Column("base", str, "The shipped board whose figures fill the gaps."),
    Column("chip", ChipName, "The architecture."),
)
_TABLE_SPELLINGS = {"device_grid": "grid", "board": "base"}


def load_board(source: Board | Path | str) -> Board:
    """A shipped board by name, or a user's board from a `.toml` file."""
    if isinstance(source, Board):
        return source
    if isinstance(source, str) and not source.strip().lower().endswith(".toml"):
        return known_board(source)
    path = Path(source)
    text = read_text(path, max_bytes=MAX_BOARD_FILE_BYTES)
    try:
        return board_from_figures({"name": path.stem} | _flattened(tomllib.loads(text)), source=f"the file {path.name}")
    except (ValueError, RecursionError) as error:
        raise InputError(f"board file {path}: {error}") from None


def boards(*sources: Board | Path | str) -> pl.DataFrame:
    """The figures of those boards, or of all shipped ones, with the source of each."""
    listed = map(load_board, sources) if sources else BOARDS.values()
    return pl.DataFrame([board_figures(board) | {"sources": dict(board.sources)} for board in listed])


def _flattened(document: dict[str, Any]) -> dict[str, Any]:
    """The keys in our spelling, whether they stand at the top or under one heading such as [board]."""
    if len(document) == 1 and isinstance(section := next(iter(document.values())), dict):
        document = section
    keys = [key.strip().lower().replace("-", "_").replace(" ", "_") for key in document]
    figures = dict(zip((_TABLE_SPELLINGS.get(key, key) for key in keys), document.values(), strict=True))
    if len(figures) < len(document):
        raise InputError("one figure is given twice, in different spellings; keep one")
    return figures


def board_from_figures(figures: Mapping[str, object], *, source: str) -> Board:
    """A board from the keys of a board file. Gaps are filled from `base`, or from the usual board of `chip`."""
    keys = [column.name for column in (*_IDENTITY, *FIGURES)]
    if unknown := [key for key in figures if key not in keys]:
        raise InputError(f"unknown key {reprlib.repr(unknown[0])}; the keys are {', '.join(keys)}")
    identity, changes = parse_cells(_IDENTITY, figures), parse_cells(FIGURES, figures)
    if "base" not in identity and "chip" not in identity:
        raise InputError('it names no chip; add chip = "wormhole" or "blackhole", or a shipped board as base = "n150"')
    base = known_board(identity["base"]) if "base" in identity else BOARD_OF_CHIP[identity["chip"]]
    require_chip(base, identity.get("chip"))
    sources = tuple((figure, source if figure in changes else origin) for figure, origin in base.sources)
    return replace(base, name=identity.get("name", base.name), sources=sources, **changes)


def board_figures(board: Board) -> dict[str, Any]:
    """All that `board_from_figures` needs to make this board again."""
    return {"name": board.name, "chip": str(board.chip.name)} | cells_of(board)


def require_chip(board: Board, chip: ChipName | None) -> None:
    if chip not in (None, board.chip.name):
        raise InputError(f"board {board.name} has a {board.chip.name} chip, but chip is {chip}; drop one of the two")
