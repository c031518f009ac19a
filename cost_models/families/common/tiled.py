"""What the 2D, 1D and custom families share: each core owns one block of the output, cut into out blocks."""

from math import gcd

import numpy as np

from cost_models.families.common.case import Case
from cost_models.families.common.pieces import buffers_of, count_blocks, partial_tile_bytes, partials_differ
from cost_models.families.common.rules import out_is_sharded
from cost_models.plans.arrays import Ints, ceil_div, select
from cost_models.plans.batch import Plans
from cost_models.plans.blocking import Cuts, divisors, exact_cuts, single_block, spreads, wrapped
from cost_models.plans.dataflow import Arrangement, Buffer, Dataflow, Feed
from cost_models.plans.layouts import Layout
from cost_models.plans.sharding import a_is_sharded, b_is_in_place
from cost_models.problem.hardware import Board
from cost_models.problem.workload import Workload
from cost_models.vocabulary import Activation, Grid, Sharing

SWAPPING_COLUMNS = 3  # with fewer, no core lies beyond the middle column


def rows(workload: Workload, fuse_batch: bool) -> int:
    """The tile rows that are split among cores."""
    return workload.m_tiles * (workload.batch if fuse_batch else 1)


def input_depth(plans: Plans, workload: Workload, *, looped: bool) -> Ints:
    """ttnn double-buffers an input unless it has one K block and is not fetched for batch after batch."""
    return 2 if looped else select(plans.in0_block_w < workload.k_tiles, 2, 1)


def loops_batches(workload: Workload, plans: Plans) -> bool:
    return workload.batch > 1 and not plans.fuse_batch


def dataflow(
    workload: Workload, plans: Plans, arrangement: Arrangement, *, a_depth: Ints, b_depth: Ints, fuses_bias: bool
) -> Dataflow:
    m_tiles = rows(workload, plans.fuse_batch)
    down, across = count_blocks(m_tiles, plans.per_core_m), count_blocks(workload.n_tiles, plans.per_core_n)
    out_down, out_across = ceil_div(plans.per_core_m, plans.out_block_h), ceil_div(plans.per_core_n, plans.out_block_w)
    batch_loops = 1 if plans.fuse_batch else workload.batch
    k_blocks = ceil_div(workload.k_tiles, plans.in0_block_w)
    l1_accumulation = workload.packer_l1_acc and k_blocks > 1
    a_readers = across if plans.a_sharing is Sharing.REPLICATED else 1
    b_readers = down if plans.b_sharing is Sharing.REPLICATED else 1
    a_in_place, b_in_place = a_is_sharded(workload), b_is_in_place(workload)
    transposed = plans.transpose_mcast and arrangement is Arrangement.GRID
    both_multicast = plans.a_sharing is plans.b_sharing is Sharing.BROADCAST
    columns = down if transposed else across
    return Dataflow(
        arrangement=arrangement,
        transposed=transposed,
        line_cores=plans.grid_x,
        swaps_nocs=both_multicast and not a_in_place and bool(np.all(columns >= SWAPPING_COLUMNS)),
        m_tiles=m_tiles,
        blocks_down=down,
        blocks_across=across,
        cores=down * across,
        core_m_tiles=plans.per_core_m,
        core_n_tiles=plans.per_core_n,
        batch_loops=batch_loops,
        out_blocks_down=out_down,
        out_blocks_across=out_across,
        k_blocks=k_blocks,
        l1_accumulation=l1_accumulation,
        partial_tile_bytes=partial_tile_bytes(workload, l1_accumulation),
        fuses_bias=fuses_bias,
        fuses_activation=workload.activation is not Activation.NONE,
        a=Feed(
            sharing=plans.a_sharing,
            consumers=across,
            panels=down,
            in_place=a_in_place,
            noc=1,
            writes_output=False,
            depth=a_depth,
            bytes_per_copy=workload.a_bytes,
            copies=0 if a_in_place else out_across * a_readers,
        ),
        b=Feed(
            sharing=plans.b_sharing,
            consumers=down,
            panels=across,
            in_place=b_in_place,
            noc=0,
            writes_output=True,
            depth=b_depth,
            bytes_per_copy=workload.b_bytes,
            copies=0 if b_in_place else out_down * (b_readers * (1 if workload.b_batched else batch_loops)),
        ),
    )


def line_dataflow(case: Case) -> Dataflow:
    """That of ttnn's 1D config."""
    workload, plans = case.workload, case.plans
    return dataflow(
        workload,
        plans,
        Arrangement.LINE,
        a_depth=input_depth(plans, workload, looped=loops_batches(workload, plans)),
        b_depth=input_depth(plans, workload, looped=workload.b_batched),
        fuses_bias=ttnn_fuses_bias(workload),
    )


def ttnn_fuses_bias(workload: Workload) -> bool:
    return workload.bias and not workload.b_batched


def buffers(case: Case, *, in0: Ints | None = None, bias_in_place: bool = False) -> tuple[Buffer, ...]:
    """`in0` replaces the usual size of that buffer."""
    plans, flow = case.plans, case.flow
    block = plans.out_block_h * plans.out_block_w
    sharded_out = out_is_sharded(case.workload)
    own_partials = partials_differ(case) | (sharded_out and flow.out_blocks_down * flow.out_blocks_across > 1)
    a_blocks = flow.a.depth * plans.in0_block_w * plans.out_block_h
    return buffers_of(
        case,
        in0=a_blocks if in0 is None else in0,
        in1=0 if flow.b.in_place else flow.b.depth * plans.in0_block_w * plans.out_block_w,
        out=0 if sharded_out else block,
        partials=select(own_partials, block, 0),
        bias=0 if bias_in_place else plans.out_block_w,
        in0_transposed=a_blocks,
    )


def can_fuse_transposed_a(workload: Workload) -> bool:
    return not workload.transpose_a or workload.batch == 1 or workload.m_tiles == 1


def can_fuse_batch(workload: Workload) -> bool:
    return not workload.b_batched and can_fuse_transposed_a(workload)


def batch_fusions(workload: Workload) -> tuple[bool, ...]:
    """The values of fuse_batch that are legal and differ in effect."""
    if not can_fuse_batch(workload):
        return (False,)
    return (True,) if workload.batch == 1 or a_is_sharded(workload) else (True, False)


def k_blocks(workload: Workload, shards: Layout | None) -> tuple[int, ...]:
    return divisors(gcd(workload.k_tiles, shards.width) if shards else workload.k_tiles)


def height_splits(m_tiles: int, most_cores: int, shards: Layout | None) -> dict[int, Cuts]:
    """The cuts of M for each number of cores down it. A's shards leave only one."""
    if shards:
        return {ceil_div(m_tiles, shards.height): exact_cuts(shards.height)}
    return spreads(m_tiles, most_cores)


def width_splits(workload: Workload, most_cores: int) -> dict[int, Cuts]:
    """The cuts of N for each number of cores across it. A sharded output is safe only in one column of out blocks."""
    found = spreads(workload.n_tiles, most_cores)
    if not out_is_sharded(workload):
        return found
    sizes = {cores: sorted({cut.per_core for cut in cuts}) for cores, cuts in found.items()}
    return {cores: tuple(cut for size in sizes[cores] for cut in single_block(size)) for cores in found}


def line_grid(cores: int, board: Board, shards: Layout | None) -> Grid:
    """The grid of a 1D plan. It is as wide as A's shards lie, so that the two are counted in the same order."""
    if shards is None:
        return wrapped(cores, board.grid.x)
    width = board.grid.x if shards.grid.y == 1 else shards.grid.x
    return wrapped(max(cores, shards.cores), width)
