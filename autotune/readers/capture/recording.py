"""What `autotune capture` saw of a script, and its JSON file. Frames, tensors and ops refer to each other by place."""

import json
import re
import reprlib
from dataclasses import dataclass, field, fields, is_dataclass
from functools import cache
from pathlib import Path
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints

from autotune.support.files import read_stored, write_text
from cost_models.errors import InputError
from cost_models.versions import FORMAT_VERSION

KIND = "autotune capture"
MAX_FILE_BYTES = 256 * 2**20
REMEDY = "run `autotune capture` again"


@dataclass(frozen=True, kw_only=True)
class Script:
    """All that it takes to run it again."""

    python: str
    command: tuple[str, ...]  # what follows `python`
    folder: str  # the working directory
    python_path: str = ""
    digests: dict[str, str] = field(default_factory=dict)  # of the files from which calls were made

    @property
    def name(self) -> str:
        return " ".join(self.command[:2]) if self.command[0] == "-m" else Path(self.command[0]).name


@dataclass(frozen=True, kw_only=True)
class Frame:
    """A place in the script's source from which a call is made."""

    file: str
    line: int
    text: str = ""
    scope: str = ""  # the function or class around it
    subject: str = ""  # what the call's result is assigned to, or else the weight that it is given

    @property
    def place(self) -> str:
        return f"{Path(self.file).name}:{self.line}"


@dataclass(frozen=True, kw_only=True)
class Shards:
    cores: tuple[tuple[int, int, int, int], ...]  # rectangles: x and y of the first core, then of the last
    shape: tuple[int, int]
    orientation: str


@dataclass(frozen=True, kw_only=True)
class Tensor:
    """A device tensor, in ttnn's words. On a mesh, the shape is that of one chip's part."""

    shape: tuple[int, ...]
    dtype: str
    layout: str
    memory: str
    shards: Shards | None = None
    freed_before_op: int | None = None  # None if it stayed to the end


@dataclass(frozen=True, kw_only=True)
class Matmul:
    a: int
    b: int
    bias: int | None = None
    settings: dict[str, str] = field(default_factory=dict)  # the call's other keywords, as ttnn prints them
    numerics: str  # the compute config that ttnn resolved, as it prints it
    device_grid: str
    l1_free_bytes: int  # on each core just before the call, below the lowest tensor
    l1_used_bytes: int  # from there up, with the operands and `l1_small_size`


@dataclass(frozen=True, kw_only=True)
class Op:
    name: str
    reads: tuple[int, ...] = ()
    makes: tuple[int, ...] = ()
    keywords: tuple[str, ...] = ()  # the names of those that were set
    stack: tuple[int, ...] = ()  # frames, innermost first; kept for ops that multiply, read values back or fail
    is_traced: bool = False
    runs: int = 1  # within a trace, the times that it was executed
    multiplies: bool = False
    matmul: Matmul | None = None
    to_host: bool = False
    branch: str = ""  # where the script branches on the values that this op read back
    error: str = ""


@dataclass(frozen=True, kw_only=True)
class Recording:
    script: Script
    board: dict[str, Any]  # the keys of a board file
    chips: int
    ttnn_version: str
    problem: str = ""  # why the script did not end well, if it did not
    was_stopped: bool = False  # by us, so it might have run for ever
    dram_used_bytes: int = 0  # on one chip: the most that was seen
    frames: tuple[Frame, ...]
    tensors: tuple[Tensor, ...]
    ops: tuple[Op, ...]


def is_capture(path: Path) -> bool:
    """Whether the file says that it is one, even if the rest of it is damaged."""
    try:
        with path.open("rb") as file:
            return re.search(rb'"kind"\s*:\s*"%b"' % KIND.encode(), file.read(MAX_FILE_BYTES)) is not None
    except OSError:
        return False


def save_recording(path: Path, recording: Recording) -> None:
    """With a line for each frame, tensor and op."""

    def text(value: object) -> str:
        if isinstance(value, tuple) and value:
            return "[\n  " + ",\n  ".join(map(text, value)) + "\n ]"
        return json.dumps(value, default=_without_defaults)

    members = {"kind": KIND, "format_version": FORMAT_VERSION, **vars(recording)}
    write_text(path, "{\n" + ",\n".join(f' "{name}": {text(value)}' for name, value in members.items()) + "\n}\n")


def load_recording(path: Path) -> Recording:
    stored = read_stored(path, remedy=REMEDY, max_bytes=MAX_FILE_BYTES)
    if stored.get("kind") != KIND:
        raise InputError(f"{path} is not a capture; give the file that `autotune capture` wrote")
    try:
        return recording_from(stored)
    except ValueError as error:
        raise InputError(f"{path} is damaged ({error}); {REMEDY}") from None


def recording_from(stored: dict[str, Any]) -> Recording:
    recording: Recording = _typed(Recording, stored, "the file")
    if not recording.script.command:
        raise ValueError("it names no script")
    for place, op in enumerate(recording.ops):
        operands = (op.matmul.a, op.matmul.b, op.matmul.bias or 0) if op.matmul else ()
        for numbers, listed in (((*op.reads, *op.makes, *operands), recording.tensors), (op.stack, recording.frames)):
            if max(numbers, default=-1) >= len(listed):
                raise ValueError(f"op {place} names a tensor or a frame that is not listed")
    return recording


def _without_defaults(record: Any) -> dict[str, object]:
    return {each.name: value for each in fields(record) if (value := getattr(record, each.name)) != each.default}


_hints = cache(get_type_hints)


def _typed(kind: Any, value: Any, what: str) -> Any:
    """A JSON value as the annotation `kind` has it. No number of a recording is negative."""
    if kind is Any or (type(value) is kind and (kind is not int or 0 <= value < 2**63)):
        return value
    origin, parts = get_origin(kind), get_args(kind)
    if origin is UnionType:
        return None if value is None else _typed(parts[0], value, what)
    if origin is tuple and isinstance(value, list) and (parts[-1] is ... or len(value) == len(parts)):
        return tuple(_typed(parts[0], each, what) for each in value)
    if origin is dict and isinstance(value, dict):
        return {name: _typed(parts[1], each, name) for name, each in value.items()}
    if isinstance(kind, type) and is_dataclass(kind) and isinstance(value, dict):
        members = {name: _typed(hint, value[name], name) for name, hint in _hints(kind).items() if name in value}
        try:
            return kind(**members)
        except TypeError:
            raise ValueError(f"a part of {what} is missing") from None
    raise ValueError(f"{what} holds {reprlib.repr(value)}")
