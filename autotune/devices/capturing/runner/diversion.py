"""Sends the file functions of Python, ttnn, torch, safetensors and sqlite3 through an overlay.

numpy, pandas, pickle, pathlib and shutil all use Python's. This needs no privilege, but it cannot reach a library that
opens files in its own compiled code, nor a program that is not Python.
"""

import io
import os
import stat
import sys
from abc import ABCMeta
from collections.abc import Callable, Iterator
from functools import partial, update_wrapper, wraps
from typing import Any, NamedTuple

from .imports import after_import
from .overlay import Overlay, real

WRITING_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_TRUNC
READERS = ("stat", "lstat", "access", "readlink", "chdir", "getxattr", "listxattr", "statvfs")
CHANGERS = ("chmod", "chown", "lchown", "utime", "truncate", "setxattr", "removexattr")
CREATORS = ("mkdir", "mkfifo", "mknod")
STOP_AT_LINKS = ("lstat", "readlink", "lchown", *CREATORS)


class PathArgument(NamedTuple):
    """Where a compiled function takes the path of a file."""

    function: str
    position: int
    keyword: str
    writes: bool


COMPILED = {  # by module
    "ttnn._ttnn": (
        PathArgument("tensor.dump_tensor_flatbuffer", 0, "file_name", writes=True),
        PathArgument("tensor.load_tensor_flatbuffer", 0, "file_name", writes=False),
        PathArgument("tensor.dump_overlapped_tensors", 0, "file_name", writes=True),
        PathArgument("tensor.load_overlapped_tensors", 0, "file_name", writes=False),
    ),
    "torch.serialization": (PathArgument("save", 1, "f", writes=True), PathArgument("load", 0, "f", writes=False)),
    "torch.jit._serialization": (
        PathArgument("save", 1, "f", writes=True),
        PathArgument("load", 0, "f", writes=False),
    ),
    "torch.jit._script": (
        PathArgument("RecursiveScriptModule.save", 1, "f", writes=True),
        PathArgument("ScriptModule.save", 1, "f", writes=True),
    ),
    "safetensors._safetensors_rust": (
        PathArgument("serialize_file", 1, "filename", writes=True),
        PathArgument("safe_open", 0, "filename", writes=False),
    ),
    "sqlite3": (PathArgument("connect", 0, "database", writes=True),),
}


class Diverted:
    """Stands for a built-in function: it does not bind as a method, and its errors name the path that it was given."""

    def __init__(self, original: Any, replacement: Callable[..., Any]) -> None:
        update_wrapper(self, original, updated=())
        self._replacement = replacement

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        try:
            return self._replacement(*arguments, **keywords)
        except OSError as error:
            if arguments and _is_path(arguments[0]):
                error.filename = os.fspath(arguments[0])
            raise

    def __reduce__(self) -> str:
        return str(self.__name__)  # type: ignore[attr-defined]


class OverlayEntry:
    """What `os.scandir` gives in a folder that the script has changed."""

    def __init__(self, folder: Any, name: Any, descriptor: int | None) -> None:
        self.name, self._descriptor = name, descriptor
        self.path = os.path.join(folder, name)  # noqa: PTH118 (it may be bytes)

    def __fspath__(self) -> Any:
        return self.path

    def stat(self, *, follow_symlinks: bool = True) -> os.stat_result:
        return os.stat(self.path, dir_fd=self._descriptor, follow_symlinks=follow_symlinks)

    def inode(self) -> int:
        return self.stat(follow_symlinks=False).st_ino

    def is_dir(self, *, follow_symlinks: bool = True) -> bool:
        return self._is(stat.S_ISDIR, follow_symlinks)

    def is_file(self, *, follow_symlinks: bool = True) -> bool:
        return self._is(stat.S_ISREG, follow_symlinks)

    def is_symlink(self) -> bool:
        return self._is(stat.S_ISLNK, follows=False)

    def is_junction(self) -> bool:
        return False

    def _is(self, kind: Callable[[int], bool], follows: bool) -> bool:
        try:
            return kind(self.stat(follow_symlinks=follows).st_mode)
        except FileNotFoundError:
            return False


class OverlayScan:
    """The iterator of `os.scandir`, which is a context manager too."""

    def __init__(self, entries: list[OverlayEntry]) -> None:
        self._entries = iter(entries)

    def __iter__(self) -> Iterator[OverlayEntry]:
        return self

    def __next__(self) -> OverlayEntry:
        return next(self._entries)

    def __enter__(self) -> "OverlayScan":
        return self

    def __exit__(self, *_error: object) -> None:
        self.close()

    def close(self) -> None:
        self._entries = iter(())


def _is_path(value: object) -> bool:
    return isinstance(value, str | bytes | os.PathLike)


class FileFunctions:
    """The functions of `os` that take a path, as they work on an overlay."""

    def __init__(self, overlay: Overlay) -> None:
        self._overlay = overlay

    def by_name(self) -> dict[str, Callable[..., Any]]:
        overlay = self._overlay
        return {
            **{name: partial(self._on_one_path, name, overlay.stored) for name in READERS},
            **{name: partial(self._on_one_path, name, overlay.writable) for name in CHANGERS},
            **{name: partial(self._on_one_path, name, overlay.creatable) for name in CREATORS},
            **dict.fromkeys(("remove", "unlink"), partial(self._remove, is_folder=False)),
            **dict.fromkeys(("rename", "replace"), self._rename),
            "rmdir": partial(self._remove, is_folder=True),
            "open": self.open,
            "link": self._link,
            "symlink": self._symlink,
            "listdir": self._listdir,
            "scandir": self._scandir,
        }

    def open(self, path: Any, flags: int, mode: int = 0o777, *, dir_fd: int | None = None) -> Any:
        overlay = self._overlay
        found = overlay.resolve(path, dir_fd, follows=not flags & (os.O_NOFOLLOW | os.O_EXCL))
        exists = overlay.mode(found)
        if flags & os.O_CREAT and (flags & os.O_EXCL or not exists):
            place = overlay.creatable(found) if flags & os.O_EXCL else overlay.writable(found)
        elif flags & WRITING_FLAGS and exists:
            place = overlay.writable(found, keeps_content=not flags & os.O_TRUNC)
        else:
            place = overlay.stored(found)
        return real.open(place, flags, mode)

    def _on_one_path(
        self, name: str, place: Callable[[str], str], /, path: Any = ".", *arguments: Any, **keywords: Any
    ) -> Any:
        if _is_path(path):
            follows = name not in STOP_AT_LINKS and keywords.get("follow_symlinks", True)
            try:
                path = place(self._overlay.resolve(path, keywords.pop("dir_fd", None), follows=follows))
            except OSError:
                if name == "access":
                    return False
                raise
        return getattr(real, name)(path, *arguments, **keywords)

    def _remove(self, path: Any, *, dir_fd: int | None = None, is_folder: bool) -> None:
        self._overlay.remove(self._overlay.resolve(path, dir_fd, follows=False), is_folder=is_folder)

    def _rename(self, src: Any, dst: Any, *, src_dir_fd: int | None = None, dst_dir_fd: int | None = None) -> None:
        resolve = partial(self._overlay.resolve, follows=False)
        self._overlay.rename(resolve(src, src_dir_fd), resolve(dst, dst_dir_fd))

    def _link(
        self, src: Any, dst: Any, *, src_dir_fd: int | None = None, dst_dir_fd: int | None = None, **keywords: Any
    ) -> None:
        """A link to the user's own file would let the script write to it, so it leads to a copy."""
        overlay = self._overlay
        source = overlay.copied(overlay.resolve(src, src_dir_fd))
        real.link(source, overlay.creatable(overlay.resolve(dst, dst_dir_fd, follows=False)), **keywords)

    def _symlink(self, src: Any, dst: Any, target_is_directory: bool = False, *, dir_fd: int | None = None) -> None:
        real.symlink(src, self._overlay.creatable(self._overlay.resolve(dst, dir_fd, follows=False)))

    def _folder(self, path: Any) -> str:
        return self._overlay.resolve(".", path) if isinstance(path, int) else self._overlay.resolve(path)

    def _listdir(self, path: Any = None) -> list[Any]:
        names = self._overlay.names(self._folder("." if path is None else path))
        return list(map(os.fsencode, names)) if isinstance(path, bytes) else names

    def _scandir(self, path: Any = None) -> Any:
        path = "." if path is None else path
        if isinstance(path, int):
            return OverlayScan([OverlayEntry("", name, path) for name in self._listdir(path)])
        return OverlayScan([OverlayEntry(os.fspath(path), name, None) for name in self._listdir(path)])


def divert(overlay: Overlay) -> None:
    """Make this process change the overlay in place of the user's files, from here on."""
    functions = FileFunctions(overlay)
    opener = partial(functions.open, mode=0o666)
    real_open = io.open
    real_file = io.FileIO

    def open_file(file: Any, *arguments: Any, **keywords: Any) -> Any:
        if len(arguments) < 7 and not keywords.get("opener"):  # the script's own opener calls `os.open`
            keywords["opener"] = opener
        return real_open(file, *arguments, **keywords)

    class AnyFileIO(ABCMeta):
        def __instancecheck__(cls, instance: object) -> bool:
            return isinstance(instance, real_file) if cls is DivertedFileIO else super().__instancecheck__(instance)

    class DivertedFileIO(real_file, metaclass=AnyFileIO):  # type: ignore[misc,valid-type]
        def __init__(self, file: Any, mode: str = "r", closefd: bool = True, **keywords: Any) -> None:
            super().__init__(file, mode, closefd, keywords.get("opener") or opener)

    replacements = {getattr(real, name): function for name, function in functions.by_name().items()}
    replacements |= {real_open: open_file, io.open_code: partial(open_file, mode="rb")}
    _replace_everywhere({id(original): Diverted(original, function) for original, function in replacements.items()})
    io.FileIO = DivertedFileIO  # type: ignore[misc,assignment]
    for name, arguments in COMPILED.items():
        after_import(name, partial(_divert_compiled, overlay, arguments))


def _replace_everywhere(replacements: dict[int, Diverted]) -> None:
    """Replace the originals in every module that holds one under any name, as the import system and `tokenize` do."""
    holders = [*sys.modules.values(), getattr(sys.modules.get("pathlib"), "_NormalAccessor", os)]  # of Python 3.10
    for holder in holders:
        for name, value in list(getattr(holder, "__dict__", {}).items()):
            if id(value) in replacements:
                setattr(holder, name, replacements[id(value)])
    for supporting in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks, os.supports_effective_ids):
        supporting.update([replacements[id(each)] for each in supporting if id(each) in replacements])


def _divert_compiled(overlay: Overlay, arguments: tuple[PathArgument, ...], module: Any) -> None:
    for argument in arguments:
        inner, _, name = argument.function.rpartition(".")
        holder = getattr(module, inner) if inner else module
        if original := getattr(holder, name, None):
            setattr(holder, name, _with_placed_path(overlay, original, argument))


def _with_placed_path(overlay: Overlay, function: Any, argument: PathArgument) -> Callable[..., Any]:
    def placed(path: Any) -> Any:
        if not _is_path(path) or path in ("", ":memory:"):
            return path
        name = os.fsdecode(path)
        if name.startswith("file:"):  # sqlite's own form
            name, mark, options = name.removeprefix("file:").partition("?")
            return path if "memory" in name + options else f"file:{placed(name)}{mark}{options}"
        found = overlay.resolve(name)
        return overlay.writable(found) if argument.writes else overlay.stored(found)

    @wraps(function, updated=())
    def call(*given: Any, **keywords: Any) -> Any:
        if argument.keyword in keywords:
            keywords[argument.keyword] = placed(keywords[argument.keyword])
        arguments = (placed(each) if at == argument.position else each for at, each in enumerate(given))
        return function(*arguments, **keywords)

    return call
