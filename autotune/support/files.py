"""Reading files, and writing results so that no reader ever sees half of one."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from cost_models.errors import InputError
from cost_models.versions import parse_stored

MAX_STORED_BYTES = 64 * 2**20
SCRATCH_PREFIX = ".partial-"


def read_text(path: Path, *, max_bytes: int) -> str:
    """The text of a UTF-8 file that a user named."""
    try:
        with path.open("rb") as file:
            is_too_large = os.fstat(file.fileno()).st_size > max_bytes  # a pipe has no size, so its bytes are counted
            content = b"" if is_too_large else file.read(max_bytes + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if is_too_large or len(content) > max_bytes:
        raise InputError(f"{path} is larger than the limit of {max_bytes:,} bytes for such a file; split or trim it")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it again as UTF-8") from None


def refuse_overwriting(out: Path, source: object) -> None:
    """`source` is what a command reads, which need not be a file."""
    if isinstance(source, Path | str) and out.exists() and Path(source).exists() and out.samefile(source):
        raise InputError(f"--out would overwrite the input {source}; name another file")


def read_stored(path: Path, *, remedy: str, max_bytes: int = MAX_STORED_BYTES) -> dict[str, Any]:
    """A JSON file that this or an earlier release wrote. `remedy` says how to make it again."""
    return parse_stored(read_text(path, max_bytes=max_bytes), path, remedy=remedy)


@contextmanager
def locked(path: Path, *, busy: str | None = None) -> Iterator[None]:
    """Hold the lock file `path`, which a killed process lets go. Waits for it, or else refuses with `busy`."""
    Path(os.path.realpath(path.parent)).mkdir(parents=True, exist_ok=True)  # it may be a link to a folder not yet made
    try:
        lock = FileLock(path).acquire(blocking=busy is None)
    except Timeout:
        raise InputError(busy) from None
    with lock:
        yield


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """A hidden folder in `parent` for the length of the block. Any that a killed process left there is removed."""
    parent.mkdir(parents=True, exist_ok=True)
    handle = os.open(parent, os.O_RDONLY)
    try:
        with suppress(OSError):  # every writer shares a lock on the parent, so one that can have it alone is alone
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
            for leftover in parent.glob(f"{SCRATCH_PREFIX}*"):
                shutil.rmtree(leftover, ignore_errors=True)
        with suppress(OSError):
            fcntl.flock(handle, fcntl.LOCK_SH)
        with tempfile.TemporaryDirectory(dir=parent, prefix=SCRATCH_PREFIX) as folder:
            yield Path(folder)
    finally:
        os.close(handle)


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """A failure to write within the block, such as a full disk, names `path` rather than a scratch file or none."""
    try:
        yield
    except OSError as error:
        if not error.errno or (error.filename and SCRATCH_PREFIX not in str(error.filename)):
            raise
        raise OSError(error.errno, error.strerror, str(path)) from None


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path. What is written there becomes `path` in one step, unless the block raises.

    A link, a pipe or a device is written through, and a file keeps its mode.
    """
    is_stream = path.exists() and not path.is_file()
    target = Path(os.path.realpath(path))
    with naming(path), tempfile.TemporaryDirectory() if is_stream else scratch_folder(target.parent) as folder:
        scratch = Path(folder, path.name)
        yield scratch
        with scratch.open("rb") as file:
            if is_stream:
                with path.open("wb") as stream:
                    shutil.copyfileobj(file, stream)
                return
            os.fsync(file.fileno())
        if os.path.lexists(target):
            shutil.copymode(target, scratch)
        scratch.replace(target)


def write_bytes(path: Path, content: bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())
