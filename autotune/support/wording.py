"""The words and marks that every screen and page uses for the same things."""

from collections.abc import Mapping
from typing import Any

WEAK_MARK = "*"
WEAK_LEGEND = f"{WEAK_MARK} Weak evidence: few timings from real cards are near this plan."
RANGE_LEGEND = "A range should hold 9 in 10 results on a card."
MAY_BE_NOTHING = "the gain may be nothing"
NOTHING_LEGEND = f"? The range of the saving reaches zero, so {MAY_BE_NOTHING}."
DOUBT_LEGEND = (
    "~ The baseline is in doubt, so that range is widened: the profile contradicts our prediction for the "
    "config that ran, or our guess at that config."
)


def may_be_nothing(row: Mapping[str, Any]) -> bool:
    """Whether the range of a row's saving reaches zero."""
    return bool(row["saved_low_ns"] is not None and row["saved_low_ns"] <= 0 < row["saved_ns"])


def saving_marks(row: Mapping[str, Any]) -> str:
    return ("?" if may_be_nothing(row) else "") + ("~" if row.get("doubt") else "")


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def error_share(error: float) -> str:
    """A relative error, to two or three digits."""
    if error >= 0.1:
        return f"{error:.0%}"
    return f"{error:.1%}" if error >= 0.01 else f"{error:.2%}"


def speedup_text(ratio: float, low: float | None, high: float | None) -> str:
    """Such as `1.04x (0.98x to 1.10x; the gain may be nothing)`."""
    if low is None or high is None or low == high:
        return f"{ratio:.2f}x"
    doubt = f"; {MAY_BE_NOTHING}" if low <= 1 else ""
    return f"{ratio:.2f}x ({low:.2f}x to {high:.2f}x{doubt})"
