"""The JSON file of a capture."""

import re
from pathlib import Path
from typing import Any

import msgspec

from autotune.readers.capture.migration import migrated
from autotune.readers.capture.recording import Recording
from autotune.support.files import read_stored, write_bytes
from cost_models.errors import InputError
from cost_models.versions import FORMAT_VERSION, digest

KIND = "autotune capture"
MAX_FILE_BYTES = 256 * 2**20
REMEDY = "run `autotune capture` again"


def is_capture(path: Path) -> bool:
    """Whether the file says that it is one, even if the rest of it is damaged."""
    try:
        with path.open("rb") as file:
            return re.search(rb'"kind"\s*:\s*"%b"' % KIND.encode(), file.read(MAX_FILE_BYTES)) is not None
    except OSError:
        return False


def save_recording(path: Path, recording: Recording) -> None:
    """Write the recording, with a line for each item of its lists."""

    def text(value: object) -> bytes:
        if isinstance(value, tuple) and value:
            return b"[\n  " + b",\n  ".join(map(msgspec.json.encode, value)) + b"\n ]"
        return msgspec.json.encode(value)

    members = {"kind": KIND, "format_version": FORMAT_VERSION, **msgspec.structs.asdict(recording)}
    lines = (b' "%b": %b' % (name.encode(), text(value)) for name, value in members.items())
    write_bytes(path, b"{\n" + b",\n".join(lines) + b"\n}\n")


def load_recording(path: Path) -> Recording:
    try:
        return msgspec.convert(migrated(_stored(path)), Recording)
    except (msgspec.ValidationError, RecursionError) as error:
        raise InputError(f"{path} is damaged ({error}); {REMEDY}") from None


def capture_digest(path: Path) -> str:
    """A digest of all that the file says. Saving it again with other spacing does not change that."""
    return digest(_stored(path))


def _stored(path: Path) -> dict[str, Any]:
    stored = read_stored(path, remedy=REMEDY, max_bytes=MAX_FILE_BYTES)
    if stored.get("kind") != KIND:
        raise InputError(f"{path} is not a capture; give the file that `autotune capture` wrote")
    return stored
