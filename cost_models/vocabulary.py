"""The words and small values that tables, flags and records are written in. No numpy: `--help` lists them."""

import operator
import re
import reprlib
from collections.abc import Iterable
from enum import StrEnum
from functools import cached_property
from typing import Any, NamedTuple, Self

from cost_models.errors import InputError

TILE_SIDE = 32
MAX_GRID_SIDE = 32
MAX_DIMENSION = 2**24

_TTNN_SPELLINGS = {
    "float32": "fp32",
    "bfloat16": "bf16",
    "bfloat8_b": "bfp8",
    "bfp8_b": "bfp8",
    "bfloat4_b": "bfp4",
    "bfp4_b": "bfp4",
    "wormhole_b0": "wormhole",
    "column_major": "col_major",
}


class Word(StrEnum):
    """A closed set of words, read in any letter case and in ttnn's spelling too."""

    @classmethod
    def parse(cls, text: object, what: str) -> Self:
        """The member that `text` spells; `what` is the column or flag to blame."""
        if isinstance(text, cls):
            return text
        spelling = re.sub(r"[- ]", "_", str(text).strip().lower())
        spelling = _TTNN_SPELLINGS.get(spelling, spelling)
        for member in cls:
            if member.lower() == spelling:
                return member
        raise InputError(f"{what} is {reprlib.repr(text)}; use one of {', '.join(cls)}")

    @classmethod
    def parse_set(cls, texts: str | Iterable[str], what: str) -> tuple[Self, ...]:
        """The members named by one text or several, each of which may be a comma-separated list; in a fixed order."""
        listed = texts if isinstance(texts, str) else ",".join(map(str, texts))
        named = {cls.parse(text, what) for text in listed.split(",") if text.strip()}
        return tuple(member for member in cls if member in named)


class ChipName(Word):
    WORMHOLE = "wormhole"
    BLACKHOLE = "blackhole"


class DataFormat(Word):
    FP32 = "fp32"
    BF16 = "bf16"
    BFP8 = "bfp8"
    BFP4 = "bfp4"

    @cached_property
    def tile_bytes(self) -> int:
        """Bytes in a 32x32 tile. Block-float tiles carry 64 shared exponents."""
        return {"fp32": 4096, "bf16": 2048, "bfp8": 1088, "bfp4": 576}[self]

    @classmethod
    def with_tile_bytes(cls, tile_bytes: int) -> Self:
        return next(each for each in cls if each.tile_bytes == tile_bytes)

    @cached_property
    def is_block_float(self) -> bool:
        return self in (DataFormat.BFP8, DataFormat.BFP4)


class Fidelity(Word):
    LOFI = "LoFi"
    HIFI2 = "HiFi2"
    HIFI3 = "HiFi3"
    HIFI4 = "HiFi4"

    @cached_property
    def tile_product_cycles(self) -> int:
        """Cycles that the matrix unit needs for one tile times one tile (tt-metal's GEMM_FLOPS report)."""
        return {"LoFi": 16, "HiFi2": 32, "HiFi3": 48, "HiFi4": 64}[self]


class Activation(Word):
    NONE = "none"
    RELU = "relu"
    GELU = "gelu"
    GELU_APPROX = "gelu_approx"
    GELU_TANH = "gelu_tanh"
    SILU = "silu"

    @classmethod
    def of_unary_op(cls, function: str, *, has_parameter: bool) -> "Activation":
        """The activation for one of ttnn's UnaryOpTypes. A parameter other than 0 asks a GELU for its rough form."""
        name = function.lower()
        if has_parameter and name.startswith("gelu"):
            name = name.removesuffix("_approx") + "_approx"
        if name not in set(cls):
            raise InputError(f"the activation {reprlib.repr(name)} is not modelled; those that are: {', '.join(cls)}")
        return cls(name)


class Memory(Word):
    DRAM_INTERLEAVED = "dram_interleaved"
    L1_INTERLEAVED = "l1_interleaved"
    L1_HEIGHT_SHARDED = "l1_height_sharded"
    L1_WIDTH_SHARDED = "l1_width_sharded"
    L1_BLOCK_SHARDED = "l1_block_sharded"
    DRAM_WIDTH_SHARDED = "dram_width_sharded"

    @cached_property
    def in_l1(self) -> bool:
        return self.startswith("l1_")

    @cached_property
    def is_sharded(self) -> bool:
        return self.endswith("_sharded")


class Orientation(Word):
    ROW_MAJOR = "row_major"
    COL_MAJOR = "col_major"


class Family(Word):
    MCAST_2D = "mcast_2d"
    MCAST_1D_IN0 = "mcast_1d_in0"
    MCAST_1D_IN1 = "mcast_1d_in1"
    REUSE = "reuse"
    DRAM_SHARDED = "dram_sharded"
    MINIMAL = "minimal"
    MULTICORE = "multicore"
    CUSTOM = "custom"
    AUTO = "auto"  # only in tables and flags: it stands for ttnn's default, and no Plan carries it


class Variant(Word):
    """An op of ttnn that runs one family's kernels, and takes no other family's config."""

    SPARSE = "sparse_matmul"
    SPLIT = "minimal_matmul_split"
    ADDCMUL = "dit_minimal_matmul_addcmul_fused"

    @property
    def family(self) -> Family:
        return Family.MCAST_1D_IN0 if self is Variant.SPARSE else Family.MINIMAL


class Sharing(Word):
    """How the cores that need one panel of an operand come by it."""

    BROADCAST = "broadcast"  # one core reads, then multicasts
    CHAIN = "chain"  # one core reads, and each passes it to the next
    REPLICATED = "replicated"  # every consumer reads its own copy
    PARTITIONED = "partitioned"  # there is one consumer


class DeviceKind(Word):
    """What runs a program."""

    CARD = "card"
    SIMULATOR = "simulator"  # computes, but gives no time
    MOCK = "mock"  # only accepts or rejects


class Timing(Word):
    """How a time was taken, and so which overheads it includes."""

    DEVICE_KERNEL = "device_kernel"
    HOST_TRACE = "host_trace"
    HOST = "host"


class Provenance(Word):
    PUBLISHED = "published"
    DERIVED = "derived"
    MEASURED = "measured"
    MODELED = "modeled"


class Target(Word):
    """Who must be able to run a plan: ttnn, or our own generator."""

    TTNN = "ttnn"
    METALIUM = "metalium"


class Freedom(Word):
    """An input that `--explore` may hand over to the search."""

    PLACEMENT = "placement"
    NUMERICS = "numerics"  # the weights' format, the fidelity and the accumulation settings
    ACTIVATIONS = "activations"  # those, and the formats of A and the output


class Grid(NamedTuple):
    """A rectangle of cores, x first."""

    x: int
    y: int

    def __str__(self) -> str:
        return f"{self.x}x{self.y}"

    @property
    def cores(self) -> int:
        return self.x * self.y

    @classmethod
    def parse(cls, value: object, what: str) -> Self:
        """Read `8x7`, or take a pair."""
        return cls(*parse_pair(value, what, "XxY, such as 8x7", range(1, MAX_GRID_SIDE + 1)))


class ShardShape(NamedTuple):
    """A shard's sides in elements, as ttnn's ShardSpec has them."""

    height: int
    width: int

    def __str__(self) -> str:
        return f"{self.height}x{self.width}"

    @classmethod
    def parse(cls, value: object, what: str) -> Self:
        """Read `32x512`, or take a pair."""
        form = f"HxW in elements, such as 32x512, in steps of {TILE_SIDE}"
        return cls(*parse_pair(value, what, form, range(TILE_SIDE, MAX_DIMENSION + 1, TILE_SIDE)))


def parse_pair(value: object, what: str, form: str, sides: range) -> tuple[int, int]:
    text = "x".join(map(str, value)) if isinstance(value, tuple | list) else str(value)
    match = re.fullmatch(r"\s*([0-9]{1,9})\s*[xX\u00d7]\s*([0-9]{1,9})\s*", text)
    if not match or not all(int(side) in sides for side in match.groups()):
        raise InputError(f"{what} is {reprlib.repr(text)}; write {form}, with sides of {sides[0]} to {sides[-1]:,}")
    return int(match[1]), int(match[2])


def tiles_of(elements: int) -> int:
    """How many tiles cover a side."""
    return -(-elements // TILE_SIDE)


def whole_number(value: Any, what: str, low: int, high: int) -> int:
    """`value` as an int from `low` to `high`, or an error that blames `what`."""
    try:
        number = operator.index(value)
    except TypeError:
        raise InputError(f"{what} is {reprlib.repr(value)}; use a whole number from {low:,} to {high:,}") from None
    if not low <= number <= high:
        raise InputError(f"{what} is {reprlib.repr(number)}; use a whole number from {low:,} to {high:,}")
    return number


def switch(value: object, what: str) -> bool:
    """`value` as a bool. Text is refused, since "0" would count as true."""
    if value not in (0, 1):
        raise InputError(f"{what} is {reprlib.repr(value)}; use 0 or 1")
    return bool(value)
