"""A call of attention on a board, with one plan or a batch: which kernel runs, and the circular buffers that it has."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from cost_models.attention import changes
from cost_models.attention.call import Attention, AttentionPlan
from cost_models.attention.plans import AttentionPlans
from cost_models.attention.schedule import CoreShares, deal_heads_first, deal_in_runs, pairs_are_equal
from cost_models.plans.arrays import Bools, Ints, ceil_div, negated, occurs, select
from cost_models.problem.hardware import Board
from cost_models.problem.releases import Release, Releases
from cost_models.vocabulary import TILE_SIDE, ChipName, DataFormat

BF16_TILE, FP32_TILE = DataFormat.BF16.tile_bytes, DataFormat.FP32.tile_bytes
DST_TILES = 8  # of the streaming kernel, which never sums in fp32
# Heights and widths, in the order in which ttnn tries them
SUBBLOCKS = (
    *((2, 4), (4, 2), (1, 8), (8, 1), (1, 7), (7, 1), (2, 3), (3, 2), (1, 6), (6, 1)),
    *((1, 5), (5, 1), (2, 2), (1, 4), (4, 1), (1, 3), (3, 1), (1, 2), (2, 1), (1, 1)),
)


@dataclass(frozen=True, kw_only=True)
class AttentionCase:
    """Everything else in this package takes one of these."""

    workload: Attention
    board: Board
    plans: AttentionPlans
    is_default: bool = False  # the call has no program config

    @classmethod
    def of(cls, workload: Attention, board: Board, plan: AttentionPlan | None = None) -> Self:
        """The case of one plan, or of the call with no config."""
        plans = AttentionPlans.of(plan or AttentionPlan.default(board))
        return cls(workload=workload, board=board, plans=plans, is_default=plan is None)

    @cached_property
    def plan(self) -> AttentionPlan:
        return AttentionPlan(**vars(self.plans))

    def on(self, release: Release) -> Self:
        return replace(self, board=self.board.with_overrides(ttnn_version=release))

    def has(self, change: Releases) -> bool:
        return self.board.release in change

    @cached_property
    def deal(self) -> CoreShares:
        return (deal_heads_first if self.has(changes.DEALS_HEADS_FIRST) else deal_in_runs)(self.workload, self.plans)

    @cached_property
    def is_streaming(self) -> Bools:
        """Whether the newer of ttnn's two compute kernels runs."""
        call, plans = self.workload, self.plans
        if call.fp32_acc or (
            (call.mask_dtype or call.sink or call.window) and not self.has(changes.STREAMS_EVERY_CALL)
        ):
            return False
        if not self.has(changes.STREAMS_ONLY_PLAIN_CALLS):
            return True
        if call.causal or call.kv_len % TILE_SIDE:
            return False
        height, _ = _subblock(plans.q_tiles, plans.k_tiles)
        return (height <= 2) & (plans.k_tiles % (DST_TILES // height) == 0) & (plans.q_tiles > height)

    @cached_property
    def is_padded(self) -> Bools:
        """Whether a mask must hide the end of a last chunk. A causal call's diagonal does that already."""
        call, plans = self.workload, self.plans
        return (not call.causal) & ((call.q_len % plans.q_chunk != 0) | (call.kv_len % plans.k_chunk != 0))

    @cached_property
    def forwards_causally(self) -> Bools:
        """Whether cores pass the start of K and V on to one another in a causal call."""
        call, plans = self.workload, self.plans
        on_blackhole = self.has(changes.CAUSAL_FORWARDING) and self.board.chip.name is ChipName.BLACKHOLE
        is_bf16 = call.kv_dtype is DataFormat.BF16
        if not (on_blackhole and call.causal) or call.page or call.window or (call.fp32_acc and not is_bf16):
            return False
        least_cores = 32 if is_bf16 and not call.fp32_acc and call.head_tiles >= 4 else 64
        pays = (plans.cores >= least_cores) & (plans.q_tiles <= 4)
        return occurs(pays) and pays & pairs_are_equal(call, plans)

    @cached_property
    def buffers(self) -> dict[str, Ints]:
        """The bytes of each circular buffer."""
        return dict(self._buffers())

    @cached_property
    def buffer_bytes(self) -> Ints:
        return sum(self.buffers.values())

    @cached_property
    def tensor_bytes(self) -> int:
        """What the call's own L1 tensors take of each core."""
        return sum(
            ceil_div(tiles, self.board.grid.cores) * dtype.tile_bytes
            for tiles, dtype, memory in self.workload.tensors
            if memory.in_l1
        )

    def _buffers(self) -> Iterator[tuple[str, Ints]]:
        call, q, k, d = self.workload, self.plans.q_tiles, self.plans.k_tiles, self.workload.head_tiles
        score_tile = FP32_TILE if call.fp32_acc and self.has(changes.FP32_SCORES) else BF16_TILE
        yield "q", self._q_bytes
        yield "k and v", self._kv_slots * self._kv_slot_bytes
        yield "forwarding", select(self.forwards_causally, 32 * (self._kv_slots + 1), 0)
        yield "mask", self._mask_bytes
        yield "constants", select(self.is_streaming, 3, 2) * BF16_TILE
        yield "scores and sums", (q * k + 2 * q) * score_tile
        yield "partial outputs and maxima", (2 * q * d + 3 * q) * BF16_TILE
        yield "output", self._output_rows * d * call.q_dtype.tile_bytes
        if call.sink:
            yield "sink", select(self.is_streaming & self.has(changes.FP32_SCORES), 1, q) * BF16_TILE
        if call.pages and call.start_is_tensor:
            yield "page table and start", 4 * call.pages + 2 * 32
        elif call.pages:
            alignment = self.board.chip.dram_alignment_bytes
            yield "page table", ceil_div(4 * call.pages, alignment) * alignment

    @cached_property
    def _q_bytes(self) -> Ints:
        slots = select(self.deal.has_second_q_slot, 2, 1)
        return slots * self.plans.q_tiles * self.workload.head_tiles * self.workload.q_dtype.tile_bytes

    @property
    def _kv_slot_bytes(self) -> Ints:
        return 2 * self.plans.k_tiles * self.workload.head_tiles * self.workload.kv_dtype.tile_bytes

    @cached_property
    def _kv_slots(self) -> Ints:
        """A third slot serves forwarding, where ttnn's own rough count of the buffers leaves room for it."""
        call, q, k, d = self.workload, self.plans.q_tiles, self.plans.k_tiles, self.workload.head_tiles
        sums = (q * k + 2 * q * d + 2 * q) * (FP32_TILE if call.fp32_acc else BF16_TILE)
        others = self._q_bytes + sums + q * d * call.q_dtype.tile_bytes + (3 * q + 10) * FP32_TILE
        has_room = others + 3 * self._kv_slot_bytes <= self.board.l1_free_bytes + self.board.l1_reserved_bytes
        return select(self.forwards_causally & (q > 2) & (k <= 8) & has_room, 3, 2)

    @cached_property
    def builds_whole_masks(self) -> Bools:
        """Whether the writer fills a mask for each chunk, where the streaming kernel needs only a few fixed tiles."""
        call = self.workload
        if call.mask_dtype or (call.causal and not call.window and self.has(changes.SMALL_CAUSAL_MASK)):
            return False
        return self._hides_scores & negated(self.is_streaming)

    @property
    def _hides_scores(self) -> Bools:
        call = self.workload
        return (call.causal or (call.window is not None and not self.has(changes.DEALS_HEADS_FIRST))) | self.is_padded

    @property
    def _mask_bytes(self) -> Ints:
        call = self.workload
        whole_tiles = 2 * self.plans.q_tiles * self.plans.k_tiles
        if call.mask_dtype:
            return whole_tiles * call.mask_dtype.tile_bytes
        edges = 4 if call.window else int(call.causal)
        fixed_tiles = 1 + edges + int(not call.causal and call.kv_len % TILE_SIDE != 0)
        fixed_bytes = select(self._hides_scores, fixed_tiles * BF16_TILE, 0)
        return select(self.builds_whole_masks, whole_tiles * DataFormat.BFP4.tile_bytes, fixed_bytes)

    @property
    def _output_rows(self) -> Ints:
        q = self.plans.q_tiles
        if not self.has(changes.SMALL_OUTPUT_BUFFER):
            return q
        height, width = _subblock(q, self.workload.head_tiles, tallest=2)
        return select(self.is_streaming, 2 * select((2 * width <= DST_TILES) & (q > 1), 2, height), q)


def _subblock(rows: Ints, columns: Ints, tallest: int = DST_TILES) -> tuple[Ints, Ints]:
    """The height and width of the first subblock that divides a block."""
    found: tuple[Ints, Ints] = 1, 1
    for height, width in reversed(SUBBLOCKS):
        divides = (height <= tallest) & (rows % height == 0) & (columns % width == 0)
        found = select(divides, height, found[0]), select(divides, width, found[1])
    return found
