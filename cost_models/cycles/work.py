"""What a plan asks of each engine, in tiles and bytes. No constant enters here, so a fit counts each row once.

Every quantity keeps the shape of the plan columns that it varies with. None varies with both the K block and the out
block, which leaves the work on whole batches to the few products in `engines` and `pipeline`.
"""

from dataclasses import dataclass, replace

import numpy as np

from cost_models.cycles.arithmetic import Sum, larger, smaller
from cost_models.cycles.passes import SFPU_ROWS_PER_TILE, Op, OpKind, OpSide, Pass, pass_of
from cost_models.cycles.routes import Rates
from cost_models.cycles.traffic import OperandTraffic, OutputTraffic, operand_traffic, output_traffic
from cost_models.families.common.case import Case
from cost_models.plans.arrays import Bools, Floats, Ints, ceil_div
from cost_models.plans.layouts import INTERLEAVED
from cost_models.problem.hardware import Board
from cost_models.problem.workload import Workload
from cost_models.vocabulary import Activation, ChipName, Family, Memory

# The share of peak math at each throttle_level, and the most cores on which Wormhole ignores it (ttnn's throttle utils)
THROTTLED_SHARES = (1, 0.73, 0.67, 0.5, 0.4, 0.33)
WORMHOLE_UNTHROTTLED_CORES = 48

# SFPU steps for 32 values, with 16-bit and with fp32 DST, estimated from ttnn's sources. The packer does ReLU for free.
SFPU_STEPS = {
    Activation.SILU: (45, 80),
    Activation.GELU: (60, 80),
    Activation.GELU_APPROX: (7, 7),
    Activation.GELU_TANH: (38, 38),
}


@dataclass(frozen=True, kw_only=True)
class Compute:
    """The compute work of one out block on the busiest core."""

    tiles: Floats
    subblock_tiles: Ints
    math_cycles: Floats  # for a tile product
    unpack_bytes: Floats  # likewise
    packs_partials: Bools
    partial_tile_bytes: Ints
    accumulates: Bools
    reloading_share: Floats  # of the K blocks before the last; the first has nothing to reload
    reloads_at_end: Bools  # a bias pass is priced as this reload at least
    has_epilogue: Bools  # the finished sums pass through DST again
    out_tile_bytes: Ints
    sfpu_steps: Ints  # for a tile
    transposed_tiles: Floats  # of A, for each tile of K
    a_tile_bytes: Ints
    copies_out: Bools
    copied_tiles: Ints  # one by one, and the whole buffer even where the block is short
    handovers: Floats | Ints  # of finished tiles to the writer


@dataclass(frozen=True, kw_only=True)
class Work:
    """All that one plan asks of its busiest core and of the memory."""

    machine: Rates
    out_blocks: Floats  # that the busiest core takes in turn
    full_block_excess: Floats  # over the average block that all else describes, where the last ones are short
    k_blocks: Ints
    k_splits: Ints
    k_block_tiles: Floats | Ints  # that are multiplied: `minimal` pads a short last block, and a slice of K does not
    k_block_tiles_read: Floats  # on average: K's padding is not read
    compute: Compute
    writing: OperandTraffic  # the one whose engine also writes the output
    other: OperandTraffic
    one_reader: Bools  # one engine reads both, and another writes
    buffer_depth: Ints
    fuses_bias: Bools
    output: OutputTraffic
    second_ops: tuple[Pass, Pass]  # the bias and the activation, where ttnn runs them as ops of their own

    @property
    def tile_products(self) -> Sum:
        """The tile products of the busiest core, padding included."""
        products: Sum = self.out_blocks * self.compute.tiles * self.k_blocks * self.k_block_tiles
        return products


def work_of(case: Case) -> Work:
    workload, board, plans, flow = case.workload, case.board, case.plans, case.flow
    out_blocks = np.multiply(flow.batch_loops * flow.out_blocks_down, flow.out_blocks_across, dtype=np.float64)
    a, b = (operand_traffic(case, out_blocks, is_a=is_a) for is_a in (True, False))
    excess = 0.0
    if flow.copies_out:  # only there may the last blocks be short
        taller = smaller(plans.out_block_h, flow.core_m_tiles) / a.core_tiles
        wider = smaller(plans.out_block_w, flow.core_n_tiles) / b.core_tiles
        excess = taller * wider - 1
    turns = larger(flow.cores / board.grid.cores, 1)  # an illegal plan may ask for more cores than there are
    slice_tiles = ceil_div(workload.k_tiles, flow.k_splits)
    return Work(
        machine=Rates.of(board),
        out_blocks=turns * out_blocks,
        full_block_excess=excess,
        k_blocks=flow.k_blocks,
        k_splits=flow.k_splits,
        k_block_tiles=plans.in0_block_w if flow.k_splits == 1 else slice_tiles / flow.k_blocks,
        k_block_tiles_read=workload.k_tiles / flow.k_splits / flow.k_blocks,
        compute=_compute(case),
        writing=a if flow.a.writes_output else b,
        other=b if flow.a.writes_output else a,
        one_reader=flow.a.noc == flow.b.noc,
        buffer_depth=larger(flow.a.depth, flow.b.depth),
        fuses_bias=flow.fuses_bias,
        output=output_traffic(case, out_blocks),
        second_ops=_second_ops(case),
    )


def _compute(case: Case) -> Compute:
    workload, board, plans, flow = case.workload, case.board, case.plans, case.flow
    subblock_h = smaller(plans.subblock_h, flow.core_m_tiles)
    subblock_w = smaller(plans.subblock_w, flow.core_n_tiles)
    height = _computed_side(flow.core_m_tiles, flow.out_blocks_down, plans.out_block_h, subblock_h)
    width = _computed_side(flow.core_n_tiles, flow.out_blocks_across, plans.out_block_w, subblock_w)
    skips_padding = plans.family is Family.DRAM_SHARDED
    throttles = (
        flow.always_throttles or board.chip.name is ChipName.BLACKHOLE or flow.cores > WORMHOLE_UNTHROTTLED_CORES
    )
    spills = (flow.k_blocks > 1) & (not flow.sums_stay_in_dst)
    reloads = spills & np.logical_not(flow.l1_accumulation)
    return Compute(
        tiles=np.multiply(height, flow.core_n_tiles if skips_padding else width),
        subblock_tiles=subblock_h * subblock_w,
        math_cycles=workload.fidelity.tile_product_cycles
        * (1 + throttles * (1 / THROTTLED_SHARES[plans.throttle_level] - 1)),
        unpack_bytes=_unpack_bytes(workload, board, subblock_h, subblock_w),
        packs_partials=not flow.sums_stay_in_dst,
        partial_tile_bytes=flow.partial_tile_bytes,
        accumulates=flow.l1_accumulation,
        reloading_share=reloads * (1 - 1 / larger(flow.k_blocks - 1, 1)),
        reloads_at_end=flow.k_splits > 1 or spills & (not flow.copies_out),
        has_epilogue=flow.fuses_bias or flow.copies_out or flow.k_splits > 1,
        out_tile_bytes=workload.out_dtype.tile_bytes,
        sfpu_steps=_sfpu_steps(workload) * flow.fuses_activation,
        transposed_tiles=height if workload.transpose_a else 0.0,
        copies_out=flow.copies_out,
        copied_tiles=plans.out_block_h * plans.out_block_w,
        handovers=plans.out_block_h if flow.copies_out else larger(height * width / (subblock_h * subblock_w), 1),
        a_tile_bytes=workload.a_dtype.tile_bytes,
    )


def _computed_side(core_tiles: Ints, blocks: Ints, block: Ints, subblock: Ints) -> Floats:
    """An out block's side on average. A short last block is still computed in whole subblocks."""
    last = core_tiles - (blocks - 1) * block
    padding = -last % smaller(subblock, last)
    side: Floats = (core_tiles + padding) / blocks
    return side


def _unpack_bytes(workload: Workload, board: Board, subblock_h: Ints, subblock_w: Ints) -> Floats:
    """Tiles of a subblock's short side are held while the long side streams past. Wormhole holds two at a time."""
    holds_a = subblock_w >= subblock_h
    short = smaller(subblock_h, subblock_w)
    long = larger(subblock_h, subblock_w)
    a_bytes, b_bytes = workload.a_dtype.tile_bytes, workload.b_dtype.tile_bytes
    held_bytes = b_bytes + holds_a * (a_bytes - b_bytes)
    passes = ceil_div(short, 2) if board.chip.name is ChipName.WORMHOLE else short
    per_product: Floats = held_bytes / long + (a_bytes + b_bytes - held_bytes) * passes / short
    return per_product


def _sfpu_steps(workload: Workload) -> int:
    return SFPU_STEPS.get(workload.activation, (0, 0))[workload.fp32_acc] * SFPU_ROWS_PER_TILE


def _second_ops(case: Case) -> tuple[Pass, Pass]:
    workload = case.workload
    out, idle = workload.tensors["out"], Pass(machine=Rates.of(case.board))

    def over_output(kind: OpKind, function: str, second: OpSide | None = None) -> Pass:
        side = OpSide(case.layouts.out, out.dtype)
        op = Op(kind=kind, rows=out.rows, columns=out.columns, source=side, target=side, function=function)
        return pass_of(replace(op, second=second, second_is_broadcast=second is not None), case.board)

    bias = OpSide(INTERLEAVED[Memory.DRAM_INTERLEAVED], workload.bias_dtype)
    return (
        over_output(OpKind.BINARY, "add", bias) if "bias" in case.second_ops else idle,
        over_output(OpKind.UNARY, workload.activation) if "activation" in case.second_ops else idle,
    )
