"""The version that every stored file carries."""

import reprlib

from cost_models.errors import InputError

FORMAT_VERSION = 1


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
