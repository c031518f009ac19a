"""The releases of ttnn that are supported, and ranges of them.

A new release is a line in `L1_SYSTEM_BYTES`. What it changed is a `Releases` on a rule or in `families.common.changes`.
"""

import re
import reprlib
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple, Self

from cost_models.errors import InputError
from cost_models.vocabulary import ChipName


class Release(NamedTuple):
    """A version of ttnn. Later ones compare greater."""

    major: int
    minor: int
    patch: int = 0

    def __str__(self) -> str:
        return f"{self.major}.{self.minor}.{self.patch}"

    @classmethod
    def parse(cls, value: object, what: str) -> Self:
        """Read `0.77`, `v0.77.0` or `0.77.0rc3`."""
        match = re.fullmatch(
            r"v?([0-9]{1,4})\.([0-9]{1,4})(?:\.([0-9]{1,4}))?(?:[-+.]?[a-z][\w.+-]*)?", str(value).strip().lower()
        )
        if not match:
            raise InputError(
                f"{what} is {reprlib.repr(value)}; give a version such as 0.77.0 (`pip show ttnn` prints it)"
            )
        return cls(*(int(part or 0) for part in match.groups()))


# Where each release places the first circular buffer, as its mock device reports: memory map and kernel config
L1_SYSTEM_BYTES = {
    release: {ChipName.WORMHOLE: wormhole, ChipName.BLACKHOLE: blackhole}
    for release, wormhole, blackhole in (
        (Release(0, 68), 103_712, 111_104),
        (Release(0, 69), 103_712, 111_104),
        (Release(0, 70, 1), 103_712, 111_104),
        (Release(0, 71, 2), 103_744, 111_104),
        (Release(0, 72), 103_840, 111_104),
        (Release(0, 73, 1), 104_224, 111_360),
        (Release(0, 74), 105_536, 111_360),
        (Release(0, 75), 105_536, 111_360),
        (Release(0, 76), 105_664, 111_488),
        (Release(0, 77), 105_664, 111_488),
        (Release(0, 78), 105_696, 111_616),
        (Release(0, 79), 105_696, 111_616),
        (Release(0, 80), 105_696, 111_616),
        (Release(0, 81, 1), 105_824, 111_744),
    )
}
SUPPORTED = tuple(L1_SYSTEM_BYTES)
OLDEST, NEWEST = SUPPORTED[0], SUPPORTED[-1]


def nearest_supported(release: Release) -> Release:
    """The supported release whose rules stand for this one's. Patch numbers are not told apart."""
    return max((each for each in SUPPORTED if each[:2] <= release[:2]), default=OLDEST)


@dataclass(frozen=True)
class Releases:
    """The supported releases from `since`, and up to but not including `before`."""

    since: Release | None = None
    before: Release | None = None

    def __contains__(self, release: Release) -> bool:
        return (self.since is None or self.since <= release) and (self.before is None or release < self.before)

    def __str__(self) -> str:
        first = self.since or OLDEST
        last = self.last
        if first == last:
            return str(first)
        if first == OLDEST:
            return "all" if last == NEWEST else f"{last} and older"
        return f"{first} and newer" if last == NEWEST else f"{first} to {last}"

    @property
    def last(self) -> Release:
        return max(release for release in SUPPORTED if release in self)


def before(version: str) -> Releases:
    return Releases(before=Release.parse(version, "version"))


def since(version: str, *, before: str | None = None) -> Releases:
    return Releases(Release.parse(version, "version"), Release.parse(before, "version") if before else None)


def runs_of_releases(reasons: Mapping[Release, str]) -> tuple[tuple[str, str, str], ...]:
    """The first and last release of each run of supported ones that have one reason, and that reason."""
    runs = [(reason, list(run)) for reason, run in groupby(SUPPORTED, key=reasons.get)]
    return tuple((str(run[0]), str(run[-1]), reason) for reason, run in runs if reason)
