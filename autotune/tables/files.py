"""Tables on disk: CSV as people really save it, and Parquet."""

import gzip
import zlib
from collections.abc import Iterable
from functools import partial
from itertools import islice
from pathlib import Path

import polars as pl

from autotune.support.files import read_text, replacing, write_bytes
from autotune.tables.columns import COLUMNS, TENSOR_COLUMNS
from autotune.tables.frames import as_text, first_rows, parquet_bytes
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

_ROWS_AT_ONCE = 5000  # as Python's own strings, which take several times the memory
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
    rows = sheet.rows()
    lines: list[int] = []
    schema = dict.fromkeys(names, pl.String)
    chunks = [pl.DataFrame(schema=schema)]
    while some := list(islice(rows, _ROWS_AT_ONCE)):
        numbers, cells = zip(*some, strict=True)
        lines += numbers
        if len(lines) * len(names) > MAX_CELLS:
            raise InputError(f"{sheet.source} has more than the limit of {MAX_CELLS:,} cells; split it or drop columns")
        chunks.append(pl.DataFrame(list(zip(*cells, strict=True)), schema=schema, orient="col"))
    frame = pl.DataFrame([column.replace("", None) for column in pl.concat(chunks, rechunk=True)])
    frame = _with_plain_numbers(frame, lines, sheet)
    _refuse_totals(frame, lines, sheet)
    return pl.DataFrame([each for each, title in zip(frame, sheet.header, strict=True) if title or each.count()]), lines


def write_table(frame: pl.DataFrame, path: Path | str) -> None:
    """Write CSV, TSV or Parquet, by the suffix, in one step. In text, switches are 0 or 1 and no cell is a formula."""
    path = Path(path)
    check_table_suffix(path)
    if path.suffix.lower() in PARQUET_SUFFIXES:  # Python, unlike polars, reports a full disk as an OSError
        write_bytes(path, parquet_bytes(frame))
        return
    inert = _as_inert_text(frame)
    separator = TEXT_SEPARATORS[path.suffix.lower()]
    with replacing(path) as scratch, scratch.open("wb") as file:
        for start in range(0, max(frame.height, 1), _ROWS_AT_ONCE):
            file.write(
                inert.slice(start, _ROWS_AT_ONCE).write_csv(separator=separator, include_header=not start).encode()
            )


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


def _with_plain_numbers(frame: pl.DataFrame, lines: list[int], sheet: Sheet) -> pl.DataFrame:
    numeric = [column for column in frame if column.name in COLUMNS and COLUMNS[column.name].kind in (int, float)]
    spelled = {column.name: first_rows(column, ~column.str.contains("^[0-9]+$")) for column in numeric}
    marks = decimal_marks((cell for cells in spelled.values() for cell in cells), separator=sheet.separator)
    for name, rows in spelled.items():
        respelled = partial(plain_number, marks=marks, is_whole=COLUMNS[name].kind is int)
        plain = {
            cell: respelled(cell, where=f"{sheet.source}, line {lines[row]}: {name}") for cell, row in rows.items()
        }
        frame = frame.with_columns(frame[name].replace(plain)) if plain else frame
    return frame


def _refuse_totals(frame: pl.DataFrame, lines: list[int], sheet: Sheet) -> None:
    """A spreadsheet's last row of sums would otherwise pass for a matmul."""
    if len(lines) < 2 or not any(fold(cell or "") in TOTALS_LABELS for cell in frame.row(-1)):
        return
    *sizes, last = frame["k"].cast(pl.Int64, strict=False).fill_null(0) if "k" in frame else (0, 1)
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
    """The text with an apostrophe before whatever a spreadsheet would run. Reading takes it off again."""
    if not text.str.contains(_FORMULA).any():
        return text
    return text.zip_with(text.str.contains(_NUMBER).fill_null(True), text.str.replace(_FORMULA, "${1}'${2}"))
