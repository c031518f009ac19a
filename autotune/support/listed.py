"""Several things in one sentence."""

from collections.abc import Iterable


def listed(things: Iterable[str], *, most: int = 12) -> str:
    """The first `most`, and how many more there are."""
    every = list(things)
    shown = ", ".join(every[:most])
    return f"{shown} and {len(every) - most:,} more" if len(every) > most else shown
