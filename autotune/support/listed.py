"""Several things in one sentence."""

from collections.abc import Iterable


def listed(things: Iterable[str], *, most: int = 12) -> str:
    every = list(things)
    return ", ".join(every[:most]) + f", and {len(every) - most:,} more" * (len(every) > most)
