"""One op as the device runs it, in the terms that a profile and a captured graph share."""

import math
import re
from dataclasses import dataclass
from functools import cached_property

from cost_models.plans.arrays import ceil_div
from cost_models.plans.layouts import INTERLEAVED, Layout
from cost_models.problem.hardware import Board
from cost_models.vocabulary import TILE_SIDE, DataFormat, Fidelity, Memory, tiles_of

UNPACKS_BROADCASTS = "input_layout_a"  # an attribute of the binary op in the releases whose unpacker repeats rows
_NAME_ENDING = re.compile(r"(?:Device)?Operation$|(?<=[a-z])Op$")
_FORMAT_BY_WIDTH = (("32", DataFormat.FP32), ("16", DataFormat.BF16), ("4_b", DataFormat.BFP4), ("8", DataFormat.BFP8))


def format_as_wide_as(dtype: str) -> DataFormat:
    """The matmul format with the bytes of any of ttnn's, such as fp32 for uint32."""
    spelling = dtype.lower().replace("bfp4", "4_b")
    return next((each for width, each in _FORMAT_BY_WIDTH if width in spelling), DataFormat.BF16)


def nearest_memory(text: str) -> Memory:
    """The memory that prices like any of ttnn's, in any spelling. Shards in DRAM are read as if interleaved."""
    spelling = text.lower()
    if "l1" not in spelling:
        return Memory.DRAM_INTERLEAVED
    return next((each for each in Memory if each.in_l1 and each[3:] in spelling), Memory.L1_INTERLEAVED)


@dataclass(frozen=True, kw_only=True)
class OpTensor:
    """An input or an output of a device op. On a mesh, the shape is that of one chip's part."""

    shape: tuple[int, ...]  # without the padding of its last tiles
    dtype: str = "bf16"
    is_tiled: bool = True
    memory: Memory = Memory.DRAM_INTERLEAVED
    shard_cores: int | None = None
    shard_shape: tuple[int, int] | None = None  # in elements

    def __str__(self) -> str:
        return "x".join(map(str, self.shape))

    def side(self, axis: int) -> int:
        """The length along an axis counted from the end. Missing axes have length 1."""
        return max(self.shape[axis], 1) if -axis <= len(self.shape) else 1

    @property
    def batches(self) -> int:
        return max(math.prod(self.shape[:-2]), 1)

    @property
    def rows(self) -> int:
        return self.batches * self.side(-2)

    @property
    def tile_rows(self) -> int:
        return self.batches * tiles_of(self.side(-2)) if self.is_tiled else tiles_of(self.rows)

    @property
    def tile_columns(self) -> int:
        return tiles_of(self.side(-1))

    @property
    def tiles(self) -> int:
        return self.tile_rows * self.tile_columns

    @cached_property
    def format(self) -> DataFormat:
        return format_as_wide_as(self.dtype)

    @property
    def tile_bytes(self) -> int:
        return self.format.tile_bytes

    @property
    def row_bytes(self) -> float:
        return self.side(-1) * self.tile_bytes / TILE_SIDE**2

    @property
    def bytes(self) -> float:
        return self.tiles * self.tile_bytes if self.is_tiled else self.rows * self.row_bytes

    @property
    def is_on_cores(self) -> bool:
        """Whether it is sharded in L1, so that the cores that hold it work on it."""
        return self.memory.is_sharded and self.memory.in_l1

    def layout(self, board: Board) -> Layout:
        """Where it lies. Shards that are not recorded are taken to be spread as widely as they can be."""
        if not self.is_on_cores:
            return INTERLEAVED[Memory.L1_INTERLEAVED if self.memory.in_l1 else Memory.DRAM_INTERLEAVED]
        height, width = map(tiles_of, self.shard_shape) if self.shard_shape else self._least_shard(board)
        height, width = min(max(height, 1), self.tile_rows), min(max(width, 1), self.tile_columns)
        across = ceil_div(self.tile_columns, width)
        cores = min(across * ceil_div(self.tile_rows, height), board.grid.cores)
        line = min(across, board.grid.x) if self.memory is Memory.L1_BLOCK_SHARDED else board.grid.x
        return Layout.wrapped(self.memory, cores, line, (height, width))

    def _least_shard(self, board: Board) -> tuple[int, int]:
        cores = self.shard_cores or board.grid.cores
        if self.memory is Memory.L1_BLOCK_SHARDED:
            across = min(self.tile_columns, board.grid.x, cores)
        else:
            across = cores if self.memory is Memory.L1_WIDTH_SHARDED else 1
        return ceil_div(self.tile_rows, cores // across), ceil_div(self.tile_columns, across)


@dataclass(frozen=True, kw_only=True)
class DeviceOp:
    """A device op with its tensors."""

    name: str  # as the profiler has it, such as "LayerNormDeviceOperation"
    inputs: tuple[OpTensor, ...] = ()
    outputs: tuple[OpTensor, ...] = ()
    attributes: str = ""  # as ttnn prints them

    @cached_property
    def short_name(self) -> str:
        """The name without its namespace, and without the ending that releases add and drop: "LayerNorm"."""
        return _NAME_ENDING.sub("", self.name.strip().rpartition("::")[2]) or self.name

    @property
    def source(self) -> OpTensor:
        """The first input."""
        return (self.inputs or self.outputs)[0]

    @property
    def target(self) -> OpTensor:
        """The first output. An op that works in place may list none."""
        return (self.outputs or self.inputs)[0]

    @property
    def shapes(self) -> str:
        return " -> ".join(", ".join(map(str, tensors)) for tensors in (self.inputs, self.outputs) if tensors)

    @property
    def fidelity(self) -> Fidelity:
        return next((each for each in Fidelity if each.lower() == self.word("math_fidelity")), Fidelity.HIFI2)

    def word(self, *names: str) -> str:
        """The value of the first such attribute, at any depth, in lower case and without its type: "hc", "true"."""
        found = re.search(rf"\b(?:{'|'.join(names)})_?'?\s*[:=]\s*'?(?:\w+::)*([\w.-]+)", self.attributes)
        return found[1].lower() if found and found[1] != "nullopt" else ""

    def member(self, *enums: str) -> str:
        """The first member of such an enum among the attributes, named or not, in lower case."""
        found = re.search(rf"\b(?:{'|'.join(enums)})::(\w+)", self.attributes)
        return found[1].lower() if found else ""

    def number(self, *names: str) -> int | None:
        word = self.word(*names)
        return int(word) if re.fullmatch(r"-?[0-9]{1,12}", word) else None

    def is_set(self, *names: str) -> bool:
        return self.word(*names) in ("true", "1")

    def numbers(self, name: str) -> tuple[int, ...]:
        """The whole numbers of an attribute that is a list, a shape or a grid."""
        found = re.search(rf"\b{name}_?'?\s*[:=]\s*'?(\w*[(\[{{][^)\]}}']*|[0-9]+-[0-9]+)", self.attributes)
        return tuple(map(int, re.findall(r"(?<![\w])[0-9]{1,9}", found[1]))) if found else ()
