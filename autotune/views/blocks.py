"""What a report says, as plain text in a few shapes. The terminal, Markdown and the page each set it their own way."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from autotune.support.text import printable
from autotune.support.units import duration
from autotune.support.wording import WEAK_MARK, speedup_text

Record = Mapping[str, Any]  # one row of a frame


@dataclass(frozen=True)
class Text:
    style: Literal["heading", "lead", "plain", "aside", "note"]
    text: str


@dataclass(frozen=True)
class Items:
    """Each is a subject, then the lines that are said of it."""

    items: Sequence[tuple[str, ...]]


@dataclass(frozen=True)
class ShownColumn:
    title: str
    cells: Sequence[str]
    is_figure: bool = True
    spare: int = 0  # a narrow terminal drops columns, the highest first, but none at 0


@dataclass(frozen=True)
class Table:
    """The first `keys` columns say what a row is. Rows in `breaks` start a new part."""

    columns: Sequence[ShownColumn]
    keys: int = 1
    breaks: Sequence[int] = ()


Block = Text | Items | Table


def predicted(ns: float | None, extrapolated: object) -> str:
    return maybe_duration(ns) + WEAK_MARK * bool(extrapolated)


def interval(low_ns: float, high_ns: float) -> str:
    """With the unit once, where both ends have the same."""
    low, high = duration(low_ns), duration(high_ns)
    return f"{low.removesuffix(f' {high.split()[1]}')}\N{EN DASH}{high}"


def maybe_duration(ns: float | None) -> str:
    return "" if ns is None else duration(ns)


def ratio(value: float | None) -> str:
    return "" if value is None else f"{value:,.2f}x"


def speedup(row: Record, prefix: str = "") -> str:
    """With its range, where the folder has one."""
    return speedup_text(*(row[f"{prefix}speedup{end}"] for end in ("", "_low", "_high")))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def shape(row: Record) -> str:
    return f"{row['m']}x{row['k']}x{row['n']}" + (f" b{row['batch']}" if row["batch"] > 1 else "")


def title(row: Record) -> str:
    """What to call a workload."""
    return printable(row["name"] or shape(row))


def filled(columns: Iterable[ShownColumn]) -> list[ShownColumn]:
    """Without the columns that have nothing to say."""
    return [column for column in columns if any(column.cells)]


def first_items(items: Sequence[tuple[str, ...]], most: int) -> list[Block]:
    rest = len(items) - most
    return [Items(items[:most]), *[Text("aside", f"And {rest:,} more; raise --top to see them.")] * (rest > 0)]
