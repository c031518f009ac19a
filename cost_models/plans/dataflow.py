"""What a plan makes the cores do. Each family describes itself in these terms, for cycles and code generation."""

from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any, NamedTuple

from cost_models.plans.arrays import Bools, Ints, ceil_div, least, select
from cost_models.problem.workload import Workload
from cost_models.vocabulary import Activation, Sharing


class Arrangement(Enum):
    """How the output's per-core blocks are laid on the grid."""

    GRID = auto()  # block (row, column) on core (x=column, y=row), or (x=row, y=column) when transposed
    LINE = auto()  # one row or one column of blocks, wrapped onto rows of `line_cores`
    SPREAD = auto()  # independent blocks of all batches, dealt out in consecutive runs, several to a core
    BANKS = auto()  # each core lies beside the DRAM bank that holds its columns of B, wherever that is at launch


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
    is_held: bool = False  # its buffer keeps all of a core's K, which serves later out blocks and batches too
    prefetches: bool = False  # the next block's reads are issued before this one's have landed

    @property
    def is_passed_on(self) -> bool:
        """Whether, in a single plan, the operand goes from core to core."""
        return self.sharing in (Sharing.BROADCAST, Sharing.CHAIN) and int(self.consumers) > 1


@dataclass(frozen=True, kw_only=True)
class Dataflow:
    """The split of the work, and the loops of the busiest core, outermost first."""

    arrangement: Arrangement
    transposed: bool  # cores are taken column by column, rather than row by row
    line_cores: Ints = 0  # under LINE and SPREAD, how many lie in a row (or column) before the next begins
    swaps_nocs: bool = False  # half of the cores exchange their engines' NoCs, so both carry B's engine's traffic
    m_tiles: int  # tile rows that are split among cores: those of all batches when the batch is fused
    blocks_down: Ints  # per-core blocks that cover m_tiles
    blocks_across: Ints  # per-core blocks that cover N
    k_splits: int = 1  # slices of K, which differ by at most one tile. Their sums are added along a chain of cores
    slices_across: Ints = 1  # each slice has a rectangle of cores, and this many lie side by side
    cores: Ints  # cores that compute, in all slices
    core_m_tiles: Ints  # a core's block
    core_n_tiles: Ints
    batch_loops: Ints  # blocks that a core takes in turn: unfused batches, or its run under SPREAD
    out_blocks_down: Ints  # rounded up: only `minimal` may end in a smaller block
    out_blocks_across: Ints
    k_blocks: Ints  # of a core's slice, rounded up: `minimal` and split plans may end in a short one
    l1_accumulation: Bools  # the packer adds each K block's result to the partial sums in L1
    partial_tile_bytes: Ints  # a tile of partial sums
    sums_stay_in_dst: bool = False  # DST holds the sums over all of K, so no partial sums are packed
    defers_writes: bool = False  # cores that do not read put off an out block's writes into the next block's K loop
    copies_out: bool = False  # the finished sums take one more pass through DST, with or without a bias
    adds_to_the_end: bool = False  # the packer adds the last K block too, so the sums are not reloaded for it
    always_throttles: bool = False  # ttnn's kernels ignore the throttle on few cores of a Wormhole; ours never do
    keeps_a_block: bool = False  # A's last K block also serves the next out block across
    zeroes_k_padding: bool = True  # A's reader clears what lies past K in the last tile of each row
    scratch_bytes: Ints = 0  # L1 that the kernels take beside their circular buffers
    out_in_place: bool = False  # the output is packed straight into the shard of the core that finishes it
    fuses_bias: bool  # there is a bias and this program adds it; ttnn adds any other in a second op
    fuses_activation: bool  # likewise
    a: Feed
    b: Feed

    @property
    def slice_cores(self) -> Ints:
        return self.cores // self.k_splits

    @property
    def line(self) -> Ints:
        """The cores of a slice's full row, or of its full column if they are taken that way."""
        return self.blocks_across if self.arrangement is Arrangement.GRID else least(self.line_cores, self.slice_cores)

    @property
    def slice_grid(self) -> tuple[Ints, Ints]:
        """The columns and rows of the rectangle that one slice takes."""
        lines = ceil_div(self.slice_cores, self.line)
        return (lines, self.line) if self.transposed else (self.line, lines)

    def place(self, index: int) -> tuple[int, int]:
        """The (x, y) of a single plan's `index`th core. They are counted slice by slice, in the order of the blocks."""
        k_slice, within = divmod(index, int(self.slice_cores))
        line, along = divmod(within, int(self.line))
        x, y = (line, along) if self.transposed else (along, line)
        down, across = divmod(k_slice, int(self.slices_across))
        width, height = self.slice_grid
        return across * int(width) + x, down * int(height) + y

    @property
    def span(self) -> tuple[Any, Any]:
        """The columns and the rows that the cores take up. A last one that is part filled counts in part."""
        if self.arrangement is Arrangement.BANKS:
            return self.cores, self.cores
        lines = self.slice_cores / self.line
        columns, rows = (lines, self.line) if self.transposed else (self.line, lines)
        return columns * self.slices_across, rows * (self.k_splits / self.slices_across)

    def a_uses(self, workload: Workload) -> Ints:
        """The out blocks that our kernels serve from one fetch of a held A: a row, or that of every batch."""
        if not self.a.is_held or self.a.in_place:
            return 1
        return self.out_blocks_across * select(
            not workload.a_batched and self.out_blocks_down == 1, self.batch_loops, 1
        )

    def as_generated(self, workload: Workload) -> "Dataflow":
        """How our own kernels run it. This is every way in which they differ from ttnn's."""
        # Transposing needs DST between K blocks. Reloading fp32 sums would cut them to 19 bits.
        stay_in_dst = self.sums_stay_in_dst and not workload.transpose_a
        packer_adds = self.l1_accumulation | (not stay_in_dst and (workload.fp32_acc or self.sums_stay_in_dst))
        a, b = self.a, self.b
        if a.is_held and not a.in_place:
            readers = a.consumers if a.sharing is Sharing.REPLICATED else 1
            uses: Any = readers * self.out_blocks_across * (1 if workload.a_batched else self.batch_loops)
            a = replace(a, copies=uses // self.a_uses(workload))
        return replace(
            self,
            l1_accumulation=self.k_splits > 1 or packer_adds & (self.k_blocks > 1),
            sums_stay_in_dst=stay_in_dst,
            defers_writes=False,
            copies_out=False,
            adds_to_the_end=self.k_splits > 1 or workload.fp32_acc,
            always_throttles=True,
            keeps_a_block=False,
            zeroes_k_padding=True,
            fuses_bias=workload.bias,
            fuses_activation=workload.activation is not Activation.NONE,
            a=a,
            b=b if a.writes_output or b.writes_output else replace(b, noc=1 - a.noc, writes_output=True),
        )


class Buffer(NamedTuple):
    """A circular buffer that takes L1 of its own on every working core."""

    name: str  # in0, in1, out, partials (unless they share out), bias, in0_transposed, incoming, or a variant's
    tiles: Ints
    tile_bytes: Ints
