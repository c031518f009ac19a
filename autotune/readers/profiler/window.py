"""The part of a profile that counts, between two of its signposts."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Window:
    """As in tt-perf-report, what follows the last signpost counts unless one of these is given."""

    start_signpost: str | None = None
    end_signpost: str | None = None
    ignore_signposts: bool = False


AFTER_LAST_SIGNPOST = Window()
