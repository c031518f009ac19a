"""One door for every file of matmuls that a command takes."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path

import polars as pl

from autotune.model.listing import Listing
from autotune.model.nodes import Model
from autotune.readers.capture.files import is_capture
from autotune.readers.capture.model import read_capture
from autotune.readers.grid import read_grid
from autotune.readers.huggingface.deployment import Deployment
from autotune.readers.huggingface.model_config import read_model_config
from autotune.readers.profiler.ops import TELLTALE_COLUMNS, is_profile
from autotune.readers.profiler.profile import read_profile
from autotune.readers.profiler.window import AFTER_LAST_SIGNPOST, Window
from autotune.readers.rows import model_of
from autotune.readers.ttnn_columns import with_ttnn_columns
from autotune.tables.boards import board_figures, load_board
from autotune.tables.cells import parse_cell
from autotune.tables.files import open_table, sheet_frame, with_canonical_names
from autotune.tables.sheets import Sheet
from cost_models.columns import Column
from cost_models.errors import InputError
from cost_models.problem.hardware import BOARDS, Board
from cost_models.versions import check_format_version

Source = pl.DataFrame | Path | str
AS_IT_COMES = Deployment()
_VERSION = Column("format_version", int, "Of a table that autotune wrote.")


def naming_cells(board: Board | Path | str | None) -> dict[str, object]:
    """The cells that name a board, and leave a profile free to show another grid or clock."""
    if board is None:
        return {}
    loaded = load_board(board)
    if loaded == BOARDS.get(loaded.name):
        return {"board": loaded.name}
    return {"board": loaded.name, "board_definition": json.dumps(board_figures(loaded))}


def load_model(
    source: Source,
    *,
    cells: Mapping[str, object] | None = None,
    deployment: Deployment = AS_IT_COMES,
    window: Window = AFTER_LAST_SIGNPOST,
) -> Model:
    """The model of a table, a profile, a capture, a `config.json` or a TOML grid. `cells` fill its empty cells."""
    read = _read(source, cells or {}, deployment, window)
    return read if isinstance(read, Model) else model_of(read, cells or {})


def load_listing(
    source: Source,
    *,
    cells: Mapping[str, object] | None = None,
    deployment: Deployment = AS_IT_COMES,
    window: Window = AFTER_LAST_SIGNPOST,
) -> Listing:
    """The rows of a source alone, for the commands that take each row by itself.

    Of `cells`, the user's flags, a profile takes the device and a model the batch. Empty cells are left empty.
    """
    read = _read(source, cells or {}, deployment, window)
    return read.listing if isinstance(read, Model) else read


def _read(source: Source, cells: Mapping[str, object], deployment: Deployment, window: Window) -> Model | Listing:
    """A plain table stays a listing, since making its nodes would slow the commands that need none."""
    if isinstance(source, pl.DataFrame):
        _refuse(deployment)
        return _from_frame(with_canonical_names(source, source="the table"), cells, window, source="the table")
    path = Path(source, "config.json") if Path(source, "config.json").is_file() else Path(source)
    if path.suffix.lower() in (".py", ".ipynb"):
        raise InputError(
            f"{path} is a script, not a table; record the matmuls of a .py file with "
            f"`autotune capture {path.with_suffix('.py')} --out model.json`, and give that file instead"
        )
    if path.suffix.lower() in (".json", ".toml"):
        _refuse_window(window)
    if path.suffix.lower() == ".json" and is_capture(path):
        _refuse(deployment)
        return read_capture(path, cells)
    if path.suffix.lower() == ".json":
        return read_model_config(path, deployment, cells)
    _refuse(deployment)
    if path.suffix.lower() == ".toml":
        return with_ttnn_columns(read_grid(path))
    table = open_table(path, other_columns=TELLTALE_COLUMNS)
    if isinstance(table, pl.DataFrame):
        return _from_frame(table, cells, window, source=str(path))
    if is_profile(table.header):
        return read_profile(table, cells, window)
    frame, lines = sheet_frame(table)
    return _listed(frame, (f"line {line}" for line in lines), window, source=str(path))


def _listed(frame: pl.DataFrame, places: Iterable[str], window: Window, *, source: str) -> Listing:
    """A plain table. If a later release wrote it, its columns may mean something else."""
    _refuse_window(window)
    if "format_version" in frame.columns:
        for version in frame["format_version"].drop_nulls().unique():
            check_format_version(parse_cell(_VERSION, version), source)
    return with_ttnn_columns(Listing(table=frame, places=tuple(places)))


def _refuse_window(window: Window) -> None:
    if window != AFTER_LAST_SIGNPOST:
        raise InputError("only a profile has signposts; drop --start-signpost, --end-signpost and --ignore-signposts")


def _refuse(deployment: Deployment) -> None:
    if deployment.flags:
        raise InputError(f"only a model's config.json is expanded by {', '.join(deployment.flags)}; drop that")


def _from_frame(frame: pl.DataFrame, cells: Mapping[str, object], window: Window, *, source: str) -> Model | Listing:
    if not is_profile(frame.columns):
        return _listed(frame, (f"row {number}" for number in range(1, frame.height + 1)), window, source=source)
    rows = [["" if cell is None else str(cell).strip() for cell in row] for row in frame.iter_rows()]
    sheet = Sheet(source=source, separator=",", header=tuple(frame.columns), rows=lambda: enumerate(rows, 2))
    return read_profile(sheet, cells, window)
