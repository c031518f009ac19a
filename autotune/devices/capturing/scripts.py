"""How to start a captured script again. Only the user's own cache knows, so no file that they are given is ever run."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import msgspec
from platformdirs import user_cache_path

from autotune.devices.toolchain.locations import Toolchain, toolchain_folder
from autotune.devices.toolchain.repairs.pins import TTNN
from autotune.readers.capture.files import capture_digest
from autotune.support.files import write_bytes
from autotune.support.processes import find_program
from cost_models.errors import InputError

KEPT_VARIABLES = ("PYTHONPATH", "TT_MM_THROTTLE_PERF")  # all others may hold secrets, and are stored nowhere


class Script(msgspec.Struct, frozen=True, kw_only=True):
    """All that it takes to run a script, beside the user's environment."""

    python: str
    command: tuple[str, ...]  # what follows `python`
    folder: str  # the working directory
    variables: dict[str, str]  # those of KEPT_VARIABLES that are set

    @property
    def name(self) -> str:
        return " ".join(self.command[:2]) if self.command[0] == "-m" else Path(self.command[0]).name


class OwnCapture(msgspec.Struct, frozen=True, kw_only=True):
    """What the cache holds for a capture that this user has made."""

    script: Script
    digests: dict[str, str]  # of the files from which calls were made
    busy_s: float  # how long the script took to make its last call


class CapturedSource(NamedTuple):
    """Where a capture was made, and which of its source files are no longer as they were then."""

    folder: Path
    changed: tuple[Path, ...]


def script_here(
    script: Path | str, arguments: Iterable[str], *, python: Path | str | None, is_module: bool = False
) -> Script:
    """A script that a user has named, as it would start in this folder. The default Python is the toolchain's."""
    if isinstance(arguments, str):
        raise InputError("arguments is one string; give a list, with an item for each argument")
    if not is_module and not Path(script).is_file():
        raise InputError(f"there is no script {script}; give its path, or -m and the name of a module")
    words = tuple(map(str, (script, *arguments)))
    return Script(
        python=str(_toolchain_python() if python is None else find_program(python, "--python")),
        command=("-m", *words) if is_module else words,
        folder=str(Path.cwd()),
        variables={name: os.environ[name] for name in KEPT_VARIABLES if name in os.environ},
    )


def _toolchain_python() -> Path:
    toolchain = Toolchain(toolchain_folder())
    if not toolchain.has(TTNN):
        raise InputError(
            "a script needs ttnn: give --python the one that has yours, or run `autotune toolchain install`"
        )
    return toolchain.script_python


def file_digests(files: Iterable[str]) -> dict[str, str]:
    paths = (Path(file) for file in dict.fromkeys(files))
    return {str(path): hashlib.sha256(path.read_bytes()).hexdigest() for path in paths if path.is_file()}


def _entry(capture: Path) -> Path:
    """Named after the capture's content, so that it follows a copy and is lost by an edit."""
    return user_cache_path("tensix-autotune") / "scripts" / f"{capture_digest(capture)}.json"


def remember(capture: Path, own: OwnCapture) -> None:
    entry = _entry(capture)
    entry.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    entry.parent.chmod(0o700)
    entry.touch(mode=0o600)
    write_bytes(entry, msgspec.json.encode(own))


def own_capture(capture: Path) -> OwnCapture | None:
    """What this user noted of a capture when making it.

    None unless this user made exactly that capture, and nobody else could have written the entry.
    """
    entry = _entry(capture)
    try:
        status = entry.stat()
        is_private = status.st_uid == os.getuid() and not status.st_mode & 0o022
        return msgspec.json.decode(entry.read_bytes(), type=OwnCapture) if is_private else None
    except (OSError, msgspec.DecodeError):
        return None


def captured_source(capture: Path) -> CapturedSource | None:
    """The source of a capture's script.

    None for a capture that is not this user's own, whose paths are then no reason to read a file.
    """
    if (own := own_capture(capture)) is None:
        return None
    now = file_digests(own.digests)
    changed = (Path(file) for file, digest in own.digests.items() if now.get(file) != digest)
    return CapturedSource(Path(own.script.folder), tuple(changed))
