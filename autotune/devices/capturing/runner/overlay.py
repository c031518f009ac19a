"""The files as the script sees them: the user's, with all that it has written or removed laid over them."""

import errno
import hashlib
import os
import stat
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from types import SimpleNamespace
from typing import Any

# Python's own functions, as they are before `diversion` replaces them.
real = SimpleNamespace(**vars(os))

DEVICES = ("/dev/", "/proc/", "/sys/")
OPEN_FILES = ("/dev/fd/", "/dev/std", "/proc/self/fd/")  # links that only the kernel can follow
MAX_LINKS = 40
COPY_BYTES = 2**30


def refusal(code: int) -> OSError:
    return OSError(code, os.strerror(code))


def _exists(path: str) -> bool:
    return bool(real.access(path, os.F_OK, follow_symlinks=False))


def _mode(path: str) -> int:
    """The kind of a file and its permissions; 0 if there is none."""
    return int(real.lstat(path).st_mode) if _exists(path) else 0


def parent_of(path: str) -> str:
    return path.rpartition("/")[0] or "/"


class Overlay:
    """Keeps each change in `scratch`, where all of the script's processes find it.

    Methods take the paths that `resolve` returns. `tell` hears each path of the user's that would have been changed.
    """

    def __init__(self, scratch: str, tell: Callable[[str], None]) -> None:
        self._scratch, self._tell = scratch + "/", tell
        self._copies, self._removed = f"{scratch}/files", f"{scratch}/removed"
        self._resolve_folder = lru_cache(maxsize=4096)(self._follow)
        for folder in (self._copies, self._removed):
            with suppress(FileExistsError):
                real.mkdir(folder)

    def resolve(self, given: Any, folder_descriptor: int | None = None, *, follows: bool = True) -> str:
        """The absolute path that `given` stands for, with no link in it. With `follows`, not even at its end."""
        path = os.fsdecode(given)
        if not path:
            raise refusal(errno.ENOENT)
        if not path.startswith("/"):
            start = real.getcwd() if folder_descriptor is None else real.readlink(f"/proc/self/fd/{folder_descriptor}")
            path = f"{start}/{path}"
        if path.startswith(OPEN_FILES):
            return path
        head, _, name = path.removeprefix(self._copies).rpartition("/")
        return self._follow(name, self._resolve_folder(head), follows)

    def _follow(self, relative: str, folder: str = "/", follows: bool = True) -> str:
        """Walk from a folder that has no link in its path, as the kernel would if the overlay were mounted."""
        path = folder
        pending = relative.split("/")[::-1]
        links = 0
        while pending:
            name = pending.pop()
            if name in ("", ".", ".."):
                path = parent_of(path) if name == ".." else path
                continue
            step = f"{path.rstrip('/')}/{name}"
            if not (pending or follows) or step.startswith(OPEN_FILES) or not stat.S_ISLNK(self.mode(step)):
                path = step
                continue
            if (links := links + 1) > MAX_LINKS:
                raise refusal(errno.ELOOP)
            target = real.readlink(self.stored(step)).removeprefix(self._copies)
            pending += target.split("/")[::-1]
            path = "/" if target.startswith("/") else path
        return path

    def covers(self, path: str) -> bool:
        """Whether a change there is one to the user's files."""
        is_device = path.startswith(DEVICES) and not path.startswith("/dev/shm/")
        return not is_device and not f"{path}/".startswith(self._scratch)

    def stored(self, path: str) -> str:
        """Where its content is now."""
        copy = self._copies + path
        if _exists(self._marker(path)):
            return copy
        mode = _mode(copy)
        return path if not mode or (stat.S_ISDIR(mode) and stat.S_ISDIR(_mode(path))) else copy

    def mode(self, path: str) -> int:
        return _mode(self.stored(path))

    def names(self, folder: str) -> list[str]:
        """What a folder holds."""
        names = dict.fromkeys(real.listdir(self.stored(folder)))
        if not self.is_changed(folder):
            return list(names)
        names |= dict.fromkeys(real.listdir(self._copies + folder))
        return [name for name in names if self.mode(f"{folder.rstrip('/')}/{name}")]

    def is_changed(self, folder: str) -> bool:
        return _exists(self._copies + folder)

    def writable(self, path: str, *, keeps_content: bool = True) -> str:
        """Where the script may change or create it. A file of the user's is copied there first."""
        mode = self.mode(path)
        if not self.covers(path) or stat.S_ISFIFO(mode) or stat.S_ISCHR(mode):
            return self.stored(path)
        if not stat.S_ISDIR(self.mode(parent_of(path))):
            raise refusal(errno.ENOENT)
        self._tell(path)
        return self.copied(path, keeps_content=keeps_content)

    def copied(self, path: str, *, keeps_content: bool = True) -> str:
        """The path's place in the overlay, which starts out with what the user has there."""
        if not self.covers(path):
            return path
        self._make_folders(parent_of(path))
        copy = self._copies + path
        if self.mode(path) and not _exists(copy):
            _copy(path, copy, keeps_content=keeps_content)
        return copy

    def creatable(self, path: str) -> str:
        """Where the script may create it, if it does not exist."""
        if self.mode(path):
            raise refusal(errno.EEXIST)
        self._resolve_folder.cache_clear()
        return self.writable(path)

    def remove(self, path: str, *, is_folder: bool) -> None:
        mode = self.mode(path)
        if not mode:
            raise refusal(errno.ENOENT)
        if stat.S_ISDIR(mode) != is_folder:
            raise refusal(errno.ENOTDIR if is_folder else errno.EISDIR)
        if is_folder and self.names(path):
            raise refusal(errno.ENOTEMPTY)
        place = path
        if self.covers(path):
            self._tell(path)
            self._make_folders(parent_of(path))
            real.close(real.open(self._marker(path), os.O_CREAT | os.O_WRONLY, 0o600))
            place = self._copies + path
        if _exists(place):
            (real.rmdir if is_folder else real.unlink)(place)
        self._resolve_folder.cache_clear()

    def rename(self, source: str, target: str) -> None:
        if not self.mode(source):
            raise refusal(errno.ENOENT)
        if source == target:
            return
        if stat.S_ISDIR(self.mode(source)):
            if target.startswith(f"{source}/"):
                raise refusal(errno.EINVAL)
            if self.mode(target):
                self.remove(target, is_folder=True)
            real.mkdir(self.creatable(target))
            for name in self.names(source):
                self.rename(f"{source}/{name}", f"{target}/{name}")
            self.remove(source, is_folder=True)
            return
        real.replace(self.writable(source), self.writable(target, keeps_content=False))
        self._resolve_folder.cache_clear()
        if self.mode(source):  # the user's own file shows again
            self.remove(source, is_folder=False)

    def _marker(self, path: str) -> str:
        """The file that says that the user's file at `path` is hidden."""
        return f"{self._removed}/{hashlib.sha256(os.fsencode(path)).hexdigest()}"

    def _make_folders(self, folder: str) -> None:
        if not _exists(self._copies + folder):
            self._make_folders(parent_of(folder))
            with suppress(FileExistsError):  # another process was quicker
                real.mkdir(self._copies + folder)


def _copy(path: str, copy: str, *, keeps_content: bool) -> None:
    status = real.lstat(path)
    if stat.S_ISDIR(status.st_mode):
        real.mkdir(copy)
    elif stat.S_ISLNK(status.st_mode):
        real.symlink(real.readlink(path), copy)
    else:
        target = real.open(copy, os.O_CREAT | os.O_WRONLY, stat.S_IMODE(status.st_mode))
        try:
            if keeps_content:
                _send(path, target)
        finally:
            real.close(target)


def _send(path: str, target: int) -> None:
    source = real.open(path, os.O_RDONLY)
    try:
        while real.sendfile(target, source, None, COPY_BYTES):
            pass
    finally:
        real.close(source)
