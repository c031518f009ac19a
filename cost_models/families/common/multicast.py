"""What ttnn's 2D and 1D configs add to a tiled split: shards, second ops, and the ways of older releases."""

from dataclasses import replace
from math import gcd

from cost_models.families.common import changes, tiled
from cost_models.families.common.buffers import accumulates_in_l1, buffers_of, partial_tile_bytes, partials_differ
from cost_models.families.common.case import Case
from cost_models.families.common.rules import PADDING_IN_SHARDS, input_is_sharded, out_is_sharded
from cost_models.plans.arrays import Ints, ceil_div, select
from cost_models.plans.blocking import Cuts, divisors, exact_cuts, single_block, spreads, wrapped
from cost_models.plans.dataflow import Arrangement, Buffer, Dataflow
from cost_models.plans.layouts import Layout
from cost_models.plans.sharding import a_is_sharded
from cost_models.problem.hardware import Board
from cost_models.problem.releases import before
from cost_models.problem.workload import Workload
from cost_models.vocabulary import Activation, Family, Grid, Memory

FLAG_BYTES = 64
RELU_CLIPS_A = before("0.81.1")


def dataflow(case: Case, arrangement: Arrangement) -> Dataflow:
    """An input is double-buffered unless it has one K block and is not fetched for batch after batch."""
    workload, plans = case.workload, case.plans
    looped = workload.has_batches and not plans.fuse_batch
    fuses_bias = _fuses_bias(case)
    sends_only_a = plans.family is Family.MCAST_1D_IN0
    keeps_b = arrangement is Arrangement.LINE and not (
        sends_only_a and changes.LOOPED_B_IS_DOUBLED.holds_on(case.board)
    )
    unlooped_depth = select(plans.in0_block_w < workload.k_tiles, 2, 1)
    flow = tiled.dataflow(
        workload,
        plans,
        arrangement,
        a_depth=2 if looped else unlooped_depth,
        b_depth=2 if (workload.b_batched if keeps_b else looped) else unlooped_depth,
        fuses_bias=fuses_bias,
    )
    if flow.a.in_place and case.board.release in PADDING_IN_SHARDS.releases:
        flow = replace(flow, zeroes_k_padding=False)
    if flow.fuses_activation and not _fuses_activation(case):
        flow = replace(flow, fuses_activation=False)
    if changes.TWO_BLOCKS_ARE_RELOADED.holds_on(case.board) and not (fuses_bias or sends_only_a):
        accumulates = accumulates_in_l1(case, flow.k_blocks)
        flow = replace(flow, l1_accumulation=accumulates, partial_tile_bytes=partial_tile_bytes(workload, accumulates))
    return flow


def _fuses_bias(case: Case) -> bool:
    """Given neither a config nor a grid, ttnn fuses a bias only where it is sure not to fall back to `multicore`."""
    workload = case.workload
    if not workload.bias or workload.b_batched:
        return False
    if not case.is_default or case.core_grid:
        return True
    in_dram = workload.a_memory is workload.b_memory is workload.out_memory is Memory.DRAM_INTERLEAVED
    return in_dram or (a_is_sharded(workload) and not workload.out_memory.in_l1)


def _fuses_activation(case: Case) -> bool:
    """Whether the activation is fused.

    It must follow the bias. A ReLU that might clip a transposed A is left to a second op, where ttnn has one.
    """
    workload = case.workload
    if (workload.bias and workload.b_batched) or not workload.a_batched:
        return False
    if case.is_default:
        return case.core_grid is not None and not input_is_sharded(workload)
    return not (relu_meets_transposed_a(workload) and case.board.may_run(RELU_CLIPS_A)) or input_is_sharded(workload)


def relu_meets_transposed_a(workload: Workload) -> bool:
    """Whether the packer's ReLU is on while A is transposed.

    With a bias, it is switched on only after A's last block.
    """
    return workload.activation is Activation.RELU and workload.transpose_a and not workload.bias


def buffers(case: Case, *, in0: Ints | None = None, bias_in_place: bool = False) -> tuple[Buffer, ...]:
    """`in0` replaces the usual size of that buffer."""
    plans, flow = case.plans, case.flow
    block = plans.out_block_h * plans.out_block_w
    own_partials = partials_differ(case)
    if sharded_out := out_is_sharded(case.workload):
        columns = 1 if changes.NARROW_BLOCKS_SHARE_OUT.holds_on(case.board) else flow.out_blocks_across
        own_partials = own_partials | (flow.out_blocks_down * columns > 1)
    a_blocks = flow.a.depth * plans.in0_block_w * plans.out_block_h
    found = buffers_of(
        case,
        in0=a_blocks if in0 is None else in0,
        in1=0 if flow.b.in_place else flow.b.depth * plans.in0_block_w * plans.out_block_w,
        out=0 if sharded_out else block,
        partials=select(own_partials, block, 0),
        bias=0 if bias_in_place else plans.out_block_w,
        in0_transposed=a_blocks if case.workload.a_batched or in0 is None else in0,
    )
    owners_send = case.workload.a_memory in (Memory.L1_WIDTH_SHARDED, Memory.L1_BLOCK_SHARDED)
    if owners_send and changes.SENDERS_KEEP_A_FLAG.holds_on(case.board):
        return (*found, Buffer("flag", 1, FLAG_BYTES))
    return found


def k_blocks(workload: Workload, shards: Layout | None) -> tuple[int, ...]:
    return divisors(gcd(workload.k_tiles, shards.width) if shards else workload.k_tiles)


def height_splits(m_tiles: int, most_cores: int, shards: Layout | None) -> dict[int, Cuts]:
    """The cuts of M for each number of cores down it. A's shards leave only one."""
    if shards:
        return {ceil_div(m_tiles, shards.height): exact_cuts(shards.height)}
    return spreads(m_tiles, most_cores)


def width_splits(workload: Workload, board: Board, most_cores: int) -> dict[int, Cuts]:
    """The cuts of N for each number of cores across it. On older releases a sharded output is safe only uncut."""
    found = spreads(workload.n_tiles, most_cores)
    if not (out_is_sharded(workload) and board.may_run(changes.NARROW_BLOCKS_SHARE_OUT.releases)):
        return found
    sizes = {cores: sorted({cut.per_core for cut in cuts}) for cores, cuts in found.items()}
    return {cores: tuple(cut for size in sizes[cores] for cut in single_block(size)) for cores in found}


def line_grid(cores: int, board: Board, shards: Layout | None) -> Grid:
    """The grid of a 1D plan. It is as wide as A's shards lie, so that the two are counted in the same order."""
    if shards is None:
        return wrapped(cores, board.grid.x)
    width = board.grid.x if shards.grid.y == 1 else shards.grid.x
    return wrapped(max(cores, shards.cores), width)
