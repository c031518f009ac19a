"""What `autotune capture` saw of a script. Its parts refer to each other by their places in the recording's lists.

People share this file. So it says nothing of how the script was started, and holds no message that the script gave.
"""

from collections.abc import Iterable, Sequence
from pathlib import PurePath
from typing import Annotated, Any, TypeAlias

from msgspec import Meta, Struct

Whole: TypeAlias = Annotated[int, Meta(ge=0, lt=2**62)]
# An argument as JSON. A constant of ttnn is its name, such as "HiFi2". An object has its class under "type", beside
# its fields. A device tensor is {"type": "Tensor", "read": its place among the call's reads}.
Argument: TypeAlias = Any


class RecordingPart(Struct, frozen=True, omit_defaults=True, gc=False):
    """The options that all parts of a recording share."""


class Frame(RecordingPart, frozen=True, kw_only=True):
    """A call in the script's source, or an `@`. As in `ast`, lines count from 1, and columns are UTF-8 bytes from 0."""

    file: str
    line: Whole
    column: Whole = 0
    end_line: Whole = 0  # 0 where only the line is known
    end_column: Whole = 0
    scope: str = ""  # the function or class around it
    subject: str = ""  # a word for the call, such as the variable that takes its result

    @property
    def place(self) -> str:
        return f"{PurePath(self.file).name}:{self.line}"


class Shards(RecordingPart, frozen=True, kw_only=True):
    """How a tensor is dealt out to cores or DRAM banks."""

    cores: tuple[tuple[Whole, Whole, Whole, Whole], ...]  # rectangles: x and y of the first core, then of the last
    shape: tuple[Whole, Whole]
    orientation: str

    @property
    def core_count(self) -> int:
        return sum((right - left + 1) * (bottom - top + 1) for left, top, right, bottom in self.cores)


class CapturedSpec(RecordingPart, frozen=True, kw_only=True):
    """How a device tensor is stored, in ttnn's words. On a mesh, the shape is that of one chip's part."""

    shape: tuple[Whole, ...]
    dtype: str  # such as "bfloat8_b"
    layout: str  # "tile" or "row_major"
    memory: str  # such as "l1_width_sharded"
    shards: Shards | None = None
    oddities: tuple[str, ...] = ()  # each other field of its spec that is not as usual, such as "transposed tiles"


class CapturedTensor(RecordingPart, frozen=True, kw_only=True):
    """One device tensor of the script."""

    spec: Whole
    freed_before_op: Whole | None = None  # None if it stayed to the end


class CapturedDeviceOp(RecordingPart, frozen=True, kw_only=True):
    """One op that the device ran. Each distinct one is listed once."""

    name: str  # as the profiler has it
    inputs: tuple[Whole, ...] = ()  # specs
    outputs: tuple[Whole, ...] = ()
    attributes: str = ""  # as ttnn prints them, with its defaults filled in
    factory: str = ""  # the class that built its program; older releases do not tell


class CallForm(RecordingPart, frozen=True, kw_only=True):
    """What equal calls have in common: their arguments, and what ttnn made of them."""

    arguments: tuple[Argument, ...] = ()
    keywords: dict[str, Argument] = {}
    device_ops: tuple[Whole, ...] = ()  # in the order in which they ran
    compute: dict[str, Argument] = {}  # the compute config that ttnn resolved for a matmul or attention
    throttle_level: Annotated[int, Meta(ge=0, le=5)] = 0  # from TT_MM_THROTTLE_PERF

    def named(self, positional: Sequence[str]) -> dict[str, Argument]:
        """All arguments by keyword, given the names of those that may come by position."""
        by_position = zip(positional, self.arguments, strict=False)
        return {name: value for name, value in by_position if value is not None} | self.keywords


class ChipState(RecordingPart, frozen=True, kw_only=True):
    """A chip just before a call."""

    grid: str
    l1_free_bytes: Whole  # on each core, below the lowest tensor
    l1_used_bytes: Whole  # from there up, with the call's operands and `l1_small_size`
    is_divided: bool = False  # into sub-devices, none of which has all cores


class CapturedCall(RecordingPart, frozen=True, kw_only=True):
    """One call of ttnn that touched a device tensor."""

    name: str  # such as "ttnn.experimental.minimal_matmul" or "Tensor.cpu"
    form: Whole
    reads: tuple[Whole, ...] = ()  # tensors, each once
    makes: tuple[Whole, ...] = ()
    stack: tuple[Whole, ...] = ()  # frames, innermost first
    handed_up: Whole = 0  # for a call that reads no device tensor: how many of those frames have its result as value
    is_direct: bool = False  # the innermost frame calls the op itself, with just the arguments that are written there
    trace: Whole | None = None  # the trace that it was captured in, counted from 0
    runs: Annotated[int, Meta(ge=1, lt=2**40)] = 1  # the times that this trace was executed
    multiplies: bool = False
    chip: ChipState | None = None  # for a call that multiplies, and for attention
    to_host: bool = False
    branch: str = ""  # where the script branches on the values that this call read back
    error: str = ""  # the class of the exception that it raised

    @property
    def is_traced(self) -> bool:
        return self.trace is not None

    def tensor(self, argument: Argument) -> int | None:
        """The number of the device tensor that an argument is, if it is one."""
        read = argument.get("read") if isinstance(argument, dict) else None
        return self.reads[read] if isinstance(read, int) and 0 <= read < len(self.reads) else None


class Recording(RecordingPart, frozen=True, kw_only=True):
    """One run of a script on the mock."""

    board: dict[str, Any]  # the keys of a board file
    chips: Whole
    ttnn_version: str
    problem: str = ""  # why the script did not end well, as the end of a sentence that starts with "The script"
    was_stopped: bool = False  # by us, so it might have run for ever
    other_processes: Whole = 0  # that multiplied too, and are left out
    dram_used_bytes: Whole = 0  # on one chip: the most that was seen
    frames: tuple[Frame, ...]
    specs: tuple[CapturedSpec, ...]
    tensors: tuple[CapturedTensor, ...]
    device_ops: tuple[CapturedDeviceOp, ...]
    forms: tuple[CallForm, ...]
    ops: tuple[CapturedCall, ...]

    def __post_init__(self) -> None:
        _require_listed("a spec", self.specs, (tensor.spec for tensor in self.tensors))
        _require_listed("a spec", self.specs, (spec for op in self.device_ops for spec in (*op.inputs, *op.outputs)))
        _require_listed("a device op", self.device_ops, (op for form in self.forms for op in form.device_ops))
        _require_listed("a form", self.forms, (op.form for op in self.ops))
        _require_listed("a tensor", self.tensors, (tensor for op in self.ops for tensor in (*op.reads, *op.makes)))
        _require_listed("a frame", self.frames, (frame for op in self.ops for frame in op.stack))

    def spec_of(self, tensor: int) -> CapturedSpec:
        return self.specs[self.tensors[tensor].spec]

    def form_of(self, op: CapturedCall) -> CallForm:
        return self.forms[op.form]


def _require_listed(what: str, listed: Sequence[object], numbers: Iterable[int]) -> None:
    if max(numbers, default=-1) >= len(listed):
        raise ValueError(f"it names {what} that is not listed")
