"""The version that every stored file carries, and the names of stored things, which outlast versions."""

import hashlib
import json
import reprlib
from collections.abc import Mapping
from dataclasses import MISSING, fields
from typing import Any

from cost_models.errors import InputError

FORMAT_VERSION = 3


def check_format_version(version: object, what: object) -> None:
    """Refuse a file, named by `what`, that this release cannot be sure to read whole."""
    if type(version) is not int or version < 1:
        raise InputError(
            f"{what} has no valid format_version (found {reprlib.repr(version)}); autotune did not write it"
        )
    if version > FORMAT_VERSION:
        raise InputError(
            f"{what} has format version {version}, and this autotune reads up to {FORMAT_VERSION}; "
            "upgrade tensix-autotune"
        )


def parse_stored(text: str | bytes, what: object, *, remedy: str) -> dict[str, Any]:
    """The JSON object that a release of autotune stored as `what`. `remedy` says how to make it again."""
    try:
        stored = json.loads(text)
    except (ValueError, RecursionError):
        stored = None
    if not isinstance(stored, dict):
        raise InputError(f"{what} is damaged, or autotune did not write it; {remedy}")
    check_format_version(stored.get("format_version"), what)
    return stored


def digest(value: object) -> str:
    """The SHA-256 of a JSON value, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def identity(cells: Mapping[str, object], defaults: Mapping[str, object]) -> str:
    """A digest that a new column or a new format leaves as it is: only cells that say something count."""
    return digest(
        {
            name: cell
            for name, cell in cells.items()
            if name != "format_version" and cell is not None and cell != defaults.get(name)
        }
    )


def field_defaults(*kinds: Any) -> dict[str, Any]:
    """The defaults of those dataclasses' fields, which are those of the columns with their names."""
    return {each.name: each.default for kind in kinds for each in fields(kind) if each.default is not MISSING}
