"""Replacing wolfpine's methods at run time."""

from collections.abc import Callable
from typing import Any

Method = Callable[..., Any]


def patch(owner: object, name: str) -> Callable[[Method], None]:
    """Replace `owner.name` by the decorated function, which gets the original as its first argument."""
    original = getattr(owner, name)

    def install(replacement: Method) -> None:
        setattr(owner, name, lambda *arguments, **options: replacement(original, *arguments, **options))

    return install
