"""Calls and entries, as values."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import ttnn

TILE_SIDE = 32
BoardFacts = tuple[Any, int, int, int]  # architecture, cores across, cores down, DRAM banks


class Operand(NamedTuple):
    """A device tensor in tiles of 32x32."""

    shape: tuple[int, ...]
    dtype: Any
    memory_config: Any


class ComputeSettings(NamedTuple):
    """A compute kernel config."""

    fidelity: str
    math_approx: bool
    fp32_acc: bool
    packer_l1_acc: bool
    throttle_level: int = 0
    dst_full_sync: bool = False


class CallSignature(NamedTuple):
    """All that decides a call's result, and where its tensors lie."""

    kind: str  # ops of one kind can stand in for each other
    tensors: dict[str, Operand]  # by role: a, b, bias
    dtype: Any  # the output's
    memory_config: Any  # the output's
    compute: ComputeSettings
    activation: str = "none"
    options: frozenset[tuple[str, Any]] = frozenset()  # any other argument that is set, such as transpose_b


class ReadyCall(NamedTuple):
    """Run it as `op(a, b, **keywords)`."""

    op: Callable[..., Any]
    keywords: dict[str, Any]


@dataclass(eq=False, kw_only=True)
class TunedEntry:
    """One pick: which calls it serves, and what runs in their place."""

    names: tuple[str, ...]
    board: BoardFacts
    predicted_ns: int
    tuned: CallSignature  # as the pick takes the tensors
    given: CallSignature | None = None  # as the model has them, where that differs
    op: str = ""  # the ttnn op that runs the pick
    config: dict[str, Any] = field(default_factory=dict)  # its program config: the class as "kind", and the fields
    fuses_activation: bool = False  # the config applies the activation, and not the op
    kernel: str = ""  # in place of an op: a module's source, whose matmul() launches a generated kernel
    kept: str = ""  # why the model's own call is left alone; `op` and `config` then describe that call
    own_configs: tuple[dict[str, Any], ...] = ()  # it serves only calls that pass one of these; empty for any
    weight_names: tuple[str, ...] = ()  # weight() stores B and the bias as in `tuned` under these names
    b_is_weight: bool = True  # B must lie as in `tuned` already; otherwise each call copies it
    rows: range | None = None  # the row counts of A that it serves, beyond those that pad alike
    folds_batch: bool = False  # the pick sees only A's rows of tiles, however they are split into batches
    takes_any_batch: bool = False  # it serves any number of batches, where `rows` are those of each
    is_padded: bool = False  # the shapes come from a profile that showed only padded ones
    activation_follows: bool = False  # that profile cannot tell whether the next op was this call's activation
    tolerance: float = 0.0  # the predicted errors of the pick and of the model's own call, added up
    ttnn_version: str | None = None  # the release that it was tuned for; None for every supported one
    unsafe: tuple[tuple[str, str, str], ...] = ()  # first release, last release, reason
    warnings: tuple[str, ...] = ()
    l1_reserved_bytes: int = 0  # what it leaves to other tensors on each core

    a = property(lambda self: self.tuned.tensors["a"])
    b = property(lambda self: self.tuned.tensors["b"])
    bias = property(lambda self: self.tuned.tensors.get("bias"))
    activation = property(lambda self: self.tuned.activation)

    def __str__(self) -> str:
        return ascii(self.names[0]) if self.names else "an entry with no name"


def board_of(device: Any) -> BoardFacts:
    grid = device.compute_with_storage_grid_size()
    return device.arch(), grid.x, grid.y, device.dram_grid_size().x


def tiles(elements: int) -> int:
    return -(-elements // TILE_SIDE)


def matrices(shape: tuple[int, ...]) -> tuple[int, int, int]:
    """A shape as batches, rows and columns."""
    *batches, rows, columns = (1, 1, *shape)
    return math.prod(batches), rows, columns


def placement(memory_config: Any) -> tuple[Any, ...]:
    """The kind of memory, and then any shards. Two spellings of the same cores give the same placement."""
    kind, shards = (memory_config.buffer_type, memory_config.memory_layout), memory_config.shard_spec
    if shards is None:
        return kind
    row_wise = shards.orientation == ttnn.ShardOrientation.ROW_MAJOR
    cores = [(core.x, core.y) for core in ttnn.corerange_to_cores(shards.grid, row_wise=row_wise)]
    return (*kind, cores, tuple(shards.shape), shards.orientation)


def stored_alike(one: Operand, other: Operand) -> bool:
    return one.dtype == other.dtype and placement(one.memory_config) == placement(other.memory_config)


def operand_of(tensor: Any) -> Operand:
    return Operand(tuple(tensor.shape), tensor.dtype, tensor.memory_config())
