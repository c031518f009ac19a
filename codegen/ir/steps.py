"""What a stage can do. Kernels are printed from these steps, and the verifier runs the same ones."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import TypeAlias


@dataclass(frozen=True)
class BufferStep:
    buffer: str
    tiles: int


class Reserve(BufferStep):
    """Wait until the buffer has that much room."""


class Push(BufferStep):
    """Hand reserved tiles to the consumer."""


class Wait(BufferStep):
    """Wait until the buffer holds that many tiles."""


class Pop(BufferStep):
    """Give awaited tiles back to the producer."""


@dataclass(frozen=True)
class Read:
    """Fetch the block's tiles of a tensor into the buffer of the same name, with one barrier."""

    tensor: str


@dataclass(frozen=True)
class Request:
    """Start to fetch B's block for this K block or, `ahead`, that for the next one into the slot after."""

    ahead: bool = False


@dataclass(frozen=True)
class Land:
    """Wait until this K block's request has landed, while the next stays in flight."""


@dataclass(frozen=True)
class Adopt:
    """Take this core's shard of a tensor, which is the memory of its buffer, as if it had been read."""

    tensor: str


@dataclass(frozen=True)
class Gather:
    """Fetch a K block that spans several shards of A into the `a_gathered` buffer, with one barrier."""


@dataclass(frozen=True)
class ClearPadding:
    """Zero what lies past K in a block of A that came straight from a shard."""


@dataclass(frozen=True)
class Send:
    """Start to copy an operand's block into the same slot downstream, or a subblock of sums into `incoming` there."""

    operand: str


@dataclass(frozen=True)
class Write:
    """Start to store the subblock at the front of the `out` buffer."""


@dataclass(frozen=True)
class Flush:
    """Wait until all that was sent or written has left this core's L1."""


@dataclass(frozen=True)
class Drain:
    """Wait until all writes and signals are acknowledged, as a kernel must before it ends."""


@dataclass(frozen=True)
class SignalReady:
    """Add one to the operand's `ready` semaphore upstream."""

    operand: str


@dataclass(frozen=True)
class SignalValid:
    """Raise the operand's `valid` semaphore downstream."""

    operand: str


@dataclass(frozen=True)
class Await:
    """Wait until a semaphore of this core equals `value`."""

    semaphore: str
    value: int


@dataclass(frozen=True)
class Reset:
    semaphore: str


class Dst(Enum):
    """The hand-over of half of the DST register from the math thread to the packer, in this order."""

    ACQUIRE = auto()
    COMMIT = auto()
    WAIT = auto()
    RELEASE = auto()


class Math(Enum):
    """Work on DST."""

    MULTIPLY = auto()  # adds a subblock's products over one K block
    RELOAD = auto()  # copies in a subblock of partial sums
    ADD_BIAS = auto()  # the same, plus the bias
    LOAD_INCOMING = auto()  # copies in a subblock of the sums that another slice of K has sent
    ACTIVATE = auto()
    TRANSPOSE = auto()  # copies in a run of A's tiles, each transposed


@dataclass(frozen=True)
class Prepare:
    """Switch the unpackers and the math unit to `work`. Only the formats that differ from `after`'s are set."""

    work: Math
    after: Math


@dataclass(frozen=True)
class PreparePacker:
    buffer: str
    accumulate: bool = False
    relu: bool = False


@dataclass(frozen=True)
class Pack:
    """Store DST at the back of the buffer or, `in_place`, where this subblock lies in a wholly reserved block."""

    buffer: str
    tiles: int
    in_place: bool = False


@dataclass(frozen=True, eq=False)
class Repeat:
    """A loop within a core."""

    unit: str  # "subblock", or "run" of tiles to transpose
    count: int
    body: "Steps"


class StepCondition(Enum):
    OWNS_BLOCK = auto()  # this core's shard holds the K block of A
    NEEDS_NEW_A = auto()  # the out block's rows of A are not those of the one before, which the buffer still holds


@dataclass(frozen=True, eq=False)
class When:
    condition: StepCondition
    body: "Steps"


Step: TypeAlias = (
    BufferStep
    | Read
    | Request
    | Land
    | Adopt
    | Gather
    | ClearPadding
    | When
    | Send
    | Write
    | Flush
    | Drain
    | SignalReady
    | SignalValid
    | Await
    | Reset
    | Dst
    | Math
    | Prepare
    | PreparePacker
    | Pack
    | Repeat
)
Steps: TypeAlias = tuple[Step, ...]
