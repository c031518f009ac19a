"""What a plan makes the cores do. Each family describes itself in these terms, for cycles and code generation."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from cost_models.plans.arrays import Bools, Ints
from cost_models.vocabulary import Sharing


class Arrangement(Enum):
    """How the output's per-core blocks are laid on the grid."""

    GRID = auto()  # block (row, column) on core (x=column, y=row), or (x=row, y=column) when transposed
    LINE = auto()  # one row or one column of blocks, wrapped row-major onto a grid `grid_x` wide
    SPREAD = auto()  # independent blocks of all batches, dealt out in consecutive runs, several to a core
    BANKS = auto()  # one column of blocks for each worker beside a DRAM bank


@dataclass(frozen=True, kw_only=True)
class Feed:
    """How one operand reaches the cores that multiply it."""

    sharing: Sharing
    consumers: Ints  # cores that need one panel; with one, any sharing is in effect `partitioned`
    panels: Ints  # panels in use at one time: consumers * panels cores are fed
    in_place: bool  # it is sharded in the L1 of the cores that use or send it, so no core reads it from memory
    noc: int  # the NoC on which it is read and passed on
    writes_output: bool  # its movement engine also writes C
    depth: Ints  # blocks that its circular buffer holds
    bytes_per_copy: int  # the whole tensor, tile-padded
    copies: Ints  # times that the whole tensor is fetched from memory: none when it is in place

    @property
    def is_passed_on(self) -> bool:
        """Whether, in a single plan, the operand goes from core to core."""
        return self.sharing in (Sharing.BROADCAST, Sharing.CHAIN) and int(self.consumers) > 1


@dataclass(frozen=True, kw_only=True)
class Dataflow:
    """The split of the work, and the loops of the busiest core, outermost first."""

    arrangement: Arrangement
    transposed: bool
    m_tiles: int  # tile rows that are split among cores: those of all batches when the batch is fused
    blocks_down: Ints  # per-core blocks that cover m_tiles
    blocks_across: Ints  # per-core blocks that cover N
    cores: Ints  # cores that compute
    core_m_tiles: Ints  # a core's block
    core_n_tiles: Ints
    batch_loops: Ints  # blocks that a core takes in turn: unfused batches, or its run under SPREAD
    out_blocks_down: Ints  # rounded up: only `minimal` may end in a smaller block
    out_blocks_across: Ints
    k_blocks: Ints  # rounded up: only `minimal` pads K
    l1_accumulation: Bools  # the packer adds each K block's result to the partial sums in L1
    partial_tile_bytes: Ints  # a tile of partial sums
    sums_stay_in_dst: bool = False  # DST holds the sums over all of K, so no partial sums are packed
    defers_writes: bool = False  # cores that do not read put off an out block's writes into the next block's K loop
    copies_out: bool = False  # the finished sums take one more pass through DST, with or without a bias
    scratch_bytes: Ints = 0  # L1 that the kernels take beside their circular buffers
    fuses_bias: bool  # there is a bias and this program adds it; ttnn adds any other in a second op
    fuses_activation: bool  # likewise
    a: Feed
    b: Feed


class Buffer(NamedTuple):
    """A circular buffer that takes L1 of its own on every working core."""

    name: str  # in0, in1, out, partials (unless they share out), bias or in0_transposed
    tiles: Ints
    tile_bytes: Ints
