"""Tables on disk: CSV as people really save it, and Parquet."""

import gzip
import zlib
from collections.abc import Iterable
from pathlib import Path

import polars as pl

from autotune.support.files import read_text, write_bytes, write_text
from autotune.tables.columns import COLUMNS, TENSOR_COLUMNS
from autotune.tables.frames import as_text, parquet_bytes
from autotune.tables.kinds import own_columns
from autotune.tables.numbers import decimal_marks, plain_number
from autotune.tables.sheets import MAX_ROWS, TOTALS_LABELS, Sheet, canonical_names, fold, open_sheet
from cost_models.errors import InputError

MAX_TABLE_BYTES = 2**30
MAX_CELLS = 50_000_000
PARQUET_SUFFIXES = (".parquet", ".pq")
WORKBOOK_SUFFIXES = (".xlsx", ".xls", ".ods", ".numbers")
TEXT_SEPARATORS = {".csv": ",", ".tsv": "\t"}
KNOWN_NAMES = frozenset(  # read in any spelling
    {*COLUMNS, *TENSOR_COLUMNS, "format_version", "group_id", "provenance", "scenario"}
)

_FORMULA = r"^(\s*)('*[=+\-@])"
_NUMBER = r"^[+-]?[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]+)?$"


def open_table(path: Path, *, other_columns: frozenset[str] = frozenset()) -> pl.DataFrame | Sheet:
    """A Parquet file whole, or a text file up to its header, which may also be known by `other_columns`."""
    if path.suffix.lower() in PARQUET_SUFFIXES:
        return with_canonical_names(_read_parquet(path), source=str(path))
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        raise InputError(f"{path} is a workbook; save the sheet as CSV (UTF-8)")
    text = _unpacked(path) if path.suffix.lower() == ".gz" else read_text(path, max_bytes=MAX_TABLE_BYTES)
    return open_sheet(text, source=str(path), known=KNOWN_NAMES | own_columns() | other_columns)


def _known(header: Iterable[str]) -> frozenset[str]:
    """A table with no `op` holds only matmuls, and may use the words of other kinds of row for things of its own."""
    return KNOWN_NAMES | own_columns() if "op" in map(fold, header) else KNOWN_NAMES


def with_canonical_names(frame: pl.DataFrame, *, source: str) -> pl.DataFrame:
    return frame.rename(
        dict(
            zip(frame.columns, canonical_names(frame.columns, source=source, known=_known(frame.columns)), strict=True)
        )
    )


def sheet_frame(sheet: Sheet) -> tuple[pl.DataFrame, list[int]]:
    """The sheet's cells with numbers in plain digits, and the line that each row starts on."""
    names = canonical_names(sheet.header, source=sheet.source, known=_known(sheet.header))
    lines: list[int] = []
    columns: dict[str, list[str]] = {name: [] for name in names}
    for line, cells in sheet.rows():
        lines.append(line)
        if len(lines) * len(names) > MAX_CELLS:
            raise InputError(f"{sheet.source} has more than the limit of {MAX_CELLS:,} cells; split it or drop columns")
        for column, cell in zip(columns.values(), cells, strict=True):
            column.append(cell)
    _respell_numbers(columns, lines, sheet)
    _refuse_totals(columns, lines, sheet)
    series = [
        pl.Series(name, [cell or None for cell in cells], dtype=pl.String)
        for (name, cells), title in zip(columns.items(), sheet.header, strict=True)
        if title or any(cells)
    ]
    return pl.DataFrame(series), lines


def write_table(frame: pl.DataFrame, path: Path | str) -> None:
    """Write CSV, TSV or Parquet, by the suffix, in one step. In text, switches are 0 or 1 and no cell is a formula."""
    path = Path(path)
    check_table_suffix(path)
    if path.suffix.lower() in PARQUET_SUFFIXES:  # Python, unlike polars, reports a full disk as an OSError
        write_bytes(path, parquet_bytes(frame))
    else:
        write_text(path, _as_inert_text(frame).write_csv(separator=TEXT_SEPARATORS[path.suffix.lower()]))


def check_table_suffix(path: Path) -> None:
    """Refuse a path that `write_table` would, before the work is done."""
    if path.suffix.lower() not in (*PARQUET_SUFFIXES, *TEXT_SEPARATORS):
        raise InputError(f"cannot tell which format {path} should have; end its name in .csv, .tsv or .parquet")


def _unpacked(path: Path) -> str:
    try:
        with gzip.open(path, "rt", encoding="utf-8-sig", newline="") as file:
            is_too_large = path.stat().st_size > MAX_TABLE_BYTES
            text = "" if is_too_large else file.read(MAX_TABLE_BYTES + 1)
    except (OSError, EOFError, zlib.error, UnicodeDecodeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"cannot read {path} as UTF-8 text packed by gzip: {cause}") from None
    if is_too_large or len(text) > MAX_TABLE_BYTES:
        raise InputError(f"{path} unpacks to more than the limit of {MAX_TABLE_BYTES:,} bytes; split it")
    return text


def _read_parquet(path: Path) -> pl.DataFrame:
    try:
        with path.open("rb") as file:
            if path.stat().st_size > MAX_TABLE_BYTES:
                raise InputError(f"{path} is larger than the limit of {MAX_TABLE_BYTES:,} bytes; split it")
            frame = pl.read_parquet(file, n_rows=MAX_ROWS + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from None
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise InputError(f"{path} is not a whole Parquet file ({error}); write it again") from None
    if frame.height > MAX_ROWS:
        raise InputError(f"{path} has more than the limit of {MAX_ROWS:,} rows; split it")
    return frame


def _respell_numbers(columns: dict[str, list[str]], lines: list[int], sheet: Sheet) -> None:
    spelled = [
        (name, row, cell)
        for name, cells in columns.items()
        if name in COLUMNS and COLUMNS[name].kind in (int, float)
        for row, cell in enumerate(cells)
        if cell and not (cell.isascii() and cell.isdigit())
    ]
    marks = decimal_marks((cell for _, _, cell in spelled), separator=sheet.separator)
    for name, row, cell in spelled:
        where = f"{sheet.source}, line {lines[row]}: {name}"
        columns[name][row] = plain_number(cell, marks=marks, is_whole=COLUMNS[name].kind is int, where=where)


def _refuse_totals(columns: dict[str, list[str]], lines: list[int], sheet: Sheet) -> None:
    """A spreadsheet's last row of sums would otherwise pass for a matmul."""
    if len(lines) < 2 or not any(fold(cells[-1]) in TOTALS_LABELS for cells in columns.values()):
        return
    *sizes, last = (int(cell) if cell.isdecimal() and len(cell) < 20 else 0 for cell in columns.get("k", ["", "1"]))
    if last in (0, sum(sizes)):
        raise InputError(f"{sheet.source}, line {lines[-1]}: this is a row of totals, not a matmul; delete it")


def _as_inert_text(frame: pl.DataFrame) -> pl.DataFrame:
    names = _guarded(pl.Series(frame.columns, dtype=pl.String))
    return pl.DataFrame([_inert(column).alias(name) for column, name in zip(frame, names, strict=True)])


def _inert(column: pl.Series) -> pl.Series:
    if column.dtype == pl.Boolean:
        return column.cast(pl.Int8)
    if column.dtype.is_numeric() or column.dtype.is_temporal():
        return column
    return _guarded(as_text(column))


def _guarded(text: pl.Series) -> pl.Series:
    """With an apostrophe before whatever a spreadsheet would run; reading takes it off again."""
    return text.zip_with(text.str.contains(_NUMBER).fill_null(True), text.str.replace(_FORMULA, "${1}'${2}"))
