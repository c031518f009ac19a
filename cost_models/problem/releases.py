"""Releases of ttnn."""

import re
import reprlib
from typing import NamedTuple, Self

from cost_models.errors import InputError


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


OLDEST, NEWEST = Release(0, 68), Release(0, 81, 1)  # of those that are supported
