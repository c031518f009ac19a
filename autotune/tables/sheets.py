"""Finds the header and the rows in delimited text, as spreadsheets and people save it."""

import csv
import io
import re
import reprlib
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice

from cost_models.errors import InputError

MAX_ROWS = 1_000_000
MAX_COLUMNS = 2_000
HEADER_SEARCH_LINES = 50
SEPARATORS = ",;\t|"
TOTALS_LABELS = ("total", "totals", "sum")  # of the row that spreadsheet users add below a table

_GUARDED_FORMULA = re.compile(r"'+[=+\-@]")


@dataclass(frozen=True, kw_only=True)
class Sheet:
    """Rows of text under a header. `rows()` gives (line number, cells as wide as the header)."""

    source: str
    separator: str
    header: tuple[str, ...]
    rows: Callable[[], Iterator[tuple[int, list[str]]]]


def fold(name: str) -> str:
    """A column name without its spelling: `Duration (ns)` and `duration_ns` are the same."""
    return "_".join(re.findall(r"[^\W_]+", name.lower()))


def open_sheet(text: str, *, source: str, known: Collection[str]) -> Sheet:
    """The table in `text`. Its header is the early line that names the most `known` (folded) columns."""
    start, separator = _find_header(text, source, known)
    records = partial(_records, text, source, start, separator)
    header = [_unguarded(name) for name in next(records())[1]]
    while header and not header[-1]:
        header.pop()
    if len(header) > MAX_COLUMNS:
        raise InputError(f"{source} has {len(header):,} columns, past the limit of {MAX_COLUMNS:,}; drop some")
    return Sheet(
        source=source, separator=separator, header=tuple(header), rows=lambda: _rows(records(), source, header)
    )


def canonical_names(header: Collection[str], *, source: str, known: Collection[str]) -> list[str]:
    """Known columns in the vocabulary's spelling, the others as they are, and unnamed ones by their place."""
    names = [fold(name) if fold(name) in known else name or f"column_{at}" for at, name in enumerate(header, 1)]
    for name, times in Counter(names).items():
        if times > 1:
            raise InputError(f"{source} has {times} columns called {reprlib.repr(name)}; rename or drop all but one")
    return names


def _lines(text: str) -> Iterator[str]:
    return io.StringIO(text, newline="")


def _find_header(text: str, source: str, known: Collection[str]) -> tuple[int, str]:
    if not text or text.isspace():
        raise InputError(f"{source} is empty; it needs a header, such as m,k,n, and a row for each matmul")
    scores = {
        (index, separator): len({fold(name) for name in line.split(separator, MAX_COLUMNS)}.intersection(known))
        for index, line in enumerate(islice(_lines(text), HEADER_SEARCH_LINES))
        for separator in SEPARATORS
    }
    best = max(scores, key=scores.__getitem__)
    if not scores[best]:
        raise InputError(
            f"{source} has no header in its first {HEADER_SEARCH_LINES} lines; "
            "name the columns (such as m,k,n), separated by commas, semicolons or tabs"
        )
    return best


def _records(text: str, source: str, start: int, separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(islice(_lines(text), start, None), delimiter=separator, skipinitialspace=True, strict=True)
    line = start + 1
    try:
        for cells in reader:
            yield line, cells
            line = start + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{source}, line {line}: {error}; check the quotes on that line") from None


def _rows(records: Iterator[tuple[int, list[str]]], source: str, header: list[str]) -> Iterator[tuple[int, list[str]]]:
    width = len(header)
    for number, (line, raw) in enumerate(islice(records, 1, None)):
        if number >= MAX_ROWS:
            raise InputError(f"{source} has more than the limit of {MAX_ROWS:,} rows; split it")
        cells = list(map(_unguarded if "'" in "".join(raw) else str.strip, raw))
        if len(cells) != width:
            cells = _as_wide_as(width, cells, f"{source}, line {line}")
        is_empty_or_remark = not any(cells[1:]) and (not cells[0] or cells[0].startswith(("#", "```")))
        if not is_empty_or_remark and cells != header:
            yield line, cells


def _as_wide_as(width: int, cells: list[str], place: str) -> list[str]:
    if extra := next(filter(None, cells[width:]), None):
        raise InputError(
            f"{place}: {reprlib.repr(extra)} stands beyond the header's {width} columns; "
            'name that column, or put quotes around cells that hold the separator ("4,096")'
        )
    return cells[:width] + [""] * (width - len(cells))


def _unguarded(cell: str) -> str:
    """The cell without outer spaces, and without the apostrophe that keeps a spreadsheet from running it."""
    cell = cell.strip()
    return cell[1:] if _GUARDED_FORMULA.match(cell) else cell
