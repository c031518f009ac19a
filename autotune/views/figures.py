"""The cells of a stored row as people read them. An empty cell gives an empty text."""

from collections.abc import Mapping, Sequence
from typing import Any

from autotune.support.listed import listed
from autotune.support.text import printable
from autotune.support.units import duration
from autotune.support.wording import WEAK_MARK, error_share, speedup_text

NAMES_SHOWN = 3

Record = Mapping[str, Any]  # one row of a frame


def maybe_duration(ns: float | None) -> str:
    return "" if ns is None else duration(ns)


def predicted(ns: float | None, extrapolated: object) -> str:
    return maybe_duration(ns) + (WEAK_MARK if extrapolated else "")


def interval(low_ns: float, high_ns: float) -> str:
    """A range of times, with the unit once where both ends have the same."""
    low, high = duration(low_ns), duration(high_ns)
    return f"{low.removesuffix(f' {high.split()[1]}')} to {high}"


def ranged(row: Record, stem: str) -> str:
    """A row's time `STEM_ns`, with its range where it has one."""
    time, low, high = (row[f"{stem}{end}_ns"] for end in ("", "_low", "_high"))
    return duration(time) if low is None or low == high else f"{duration(time)} ({interval(low, high)})"


def some(names: Sequence[str], most: int = NAMES_SHOWN) -> str:
    """The first few distinct names, and how many more there are."""
    return listed(dict.fromkeys(names), most=most)


def ratio(value: float | None) -> str:
    return "" if value is None else f"{value:,.2f}x"


def maybe_error(error: float | None) -> str:
    return error_share(error) if error else ""


def speedup(row: Record, prefix: str = "") -> str:
    """A row's speed-up, with its range where the folder has one."""
    if row[f"{prefix}speedup"] is None:
        return ""
    return speedup_text(*(row[f"{prefix}speedup{end}"] for end in ("", "_low", "_high")))


def moves_text(layer: Record) -> str:
    """Each move of one call, with its time where the folder has that."""
    timed = [f"{move['name']} ({duration(move['ns'])})" for move in layer["move_times"] or ()]
    return "; ".join(timed) or layer["moves"] or ""


def shape(row: Record) -> str:
    """A matmul's MxKxN, or attention's heads, tokens and head size; after the batch if there is one."""
    batch = "" if str(row["batch"]) == "1" else f"{row['batch']}*"
    if row.get("op") == "attention":
        return f"attention {batch}{row['heads']}x{row['q_len']}x{row['head_dim']}"
    experts = f" of {row['experts']} experts" if int(row.get("experts") or 0) else ""
    return f"{batch}{row['m']}x{row['k']}x{row['n']}{experts}"


def title(row: Record) -> str:
    """What to call a workload."""
    return printable(row["name"] or shape(row))
