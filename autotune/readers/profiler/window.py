"""The part of a profile that counts, between two of its signposts."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from autotune.support.listed import listed
from cost_models.errors import InputError


class Span(NamedTuple):
    """The lines between these two count."""

    after: int = 0
    before: float = math.inf
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Window:
    """The part of a profile that counts. As in tt-perf-report, it is what follows the last signpost by default."""

    start_signpost: str | None = None
    end_signpost: str | None = None
    ignore_signposts: bool = False

    def __post_init__(self) -> None:
        if self.ignore_signposts and (self.start_signpost or self.end_signpost):
            raise InputError("--ignore-signposts counts the whole profile, so drop it or the signpost that is named")

    def span(self, signposts: Mapping[int, str], matmul_lines: Sequence[int]) -> Span:
        """`signposts` are names by line. A last signpost that no matmul follows is taken to end the run."""
        if self.ignore_signposts or (self == AFTER_LAST_SIGNPOST and not signposts):
            return Span()
        if self == AFTER_LAST_SIGNPOST:
            after = max((line for line in signposts if line < matmul_lines[-1]), default=0)
            before = min((line for line in signposts if line > matmul_lines[-1]), default=math.inf)
        else:
            after = _line_of(self.start_signpost, signposts, after=0) if self.start_signpost else 0
            before = _line_of(self.end_signpost, signposts, after=after) if self.end_signpost else math.inf
        ends = " and ".join(
            f"{side} the signpost {signposts[int(line)]!r} (line {line})"
            for side, line in (("after", after), ("before", before))
            if line in signposts
        )
        if not (inside := sum(after < line < before for line in matmul_lines)):
            raise InputError(f"the profile has no matmul {ends}; choose others, or give --ignore-signposts")
        note = (
            f"Only the ops {ends} count: {inside:,} of the {len(matmul_lines):,} matmul calls. "
            "--start-signpost, --end-signpost and --ignore-signposts change that."
        )
        return Span(after, before, (note,))


AFTER_LAST_SIGNPOST = Window()


def _line_of(name: str, signposts: Mapping[int, str], *, after: int) -> int:
    if line := next((line for line, each in signposts.items() if each == name and line > after), None):
        return line
    names = listed(map(repr, dict.fromkeys(signposts.values()))) or "none"
    where = f" after line {after}" if after else ""
    raise InputError(f"the profile has no signpost {name!r}{where}; it has {names}")
