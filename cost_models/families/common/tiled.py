"""What the 2D, 1D and custom families share: each core owns one block of the output, cut into out blocks."""

import numpy as np

from cost_models.families.common.buffers import count_blocks, partial_tile_bytes
from cost_models.plans.arrays import Ints, ceil_div, uniform
from cost_models.plans.batch import Plans
from cost_models.plans.dataflow import Arrangement, Dataflow, Feed
from cost_models.plans.sharding import a_is_sharded, b_is_in_place
from cost_models.problem.workload import Workload
from cost_models.vocabulary import Activation, Sharing

SWAPPING_COLUMNS = 3  # with fewer, no core lies beyond the middle column


def rows(workload: Workload, fuse_batch: bool) -> int:
    """The tile rows that are split among cores."""
    return workload.m_tiles * (workload.batch if fuse_batch else 1)


def dataflow(
    workload: Workload,
    plans: Plans,
    arrangement: Arrangement,
    *,
    a_depth: Ints,
    b_depth: Ints,
    fuses_bias: bool,
    in_place: tuple[bool, bool] | None = None,
) -> Dataflow:
    """`in_place` says whether A and B are used where they lie. By default, those that are sharded in L1 are."""
    m_tiles = rows(workload, plans.fuse_batch)
    down, across = count_blocks(m_tiles, plans.per_core_m), count_blocks(workload.n_tiles, plans.per_core_n)
    out_down, out_across = ceil_div(plans.per_core_m, plans.out_block_h), ceil_div(plans.per_core_n, plans.out_block_w)
    batch_loops = 1 if plans.fuse_batch else workload.batch
    k_splits = plans.k_splits
    k_blocks = ceil_div(ceil_div(workload.k_tiles, k_splits), plans.in0_block_w)
    l1_accumulation = k_splits > 1 or (workload.packer_l1_acc and k_blocks > 1)
    a_readers = across if plans.a_sharing is Sharing.REPLICATED else 1
    b_readers = down if plans.b_sharing is Sharing.REPLICATED else 1
    a_in_place, b_in_place = in_place or (a_is_sharded(workload), b_is_in_place(workload))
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
        k_splits=k_splits,
        cores=down * across * k_splits,
        core_m_tiles=plans.per_core_m,
        core_n_tiles=plans.per_core_n,
        batch_loops=batch_loops,
        out_blocks_down=out_down,
        out_blocks_across=out_across,
        k_blocks=k_blocks,
        l1_accumulation=l1_accumulation,
        partial_tile_bytes=partial_tile_bytes(workload, l1_accumulation),
        out_in_place=workload.out_memory.is_sharded and arrangement is not Arrangement.BANKS,
        fuses_bias=fuses_bias,
        fuses_activation=workload.activation is not Activation.NONE,
        a=Feed(
            sharing=plans.a_sharing,
            consumers=across,
            panels=down * k_splits,
            in_place=a_in_place,
            noc=1,
            writes_output=False,
            depth=a_depth,
            bytes_per_copy=workload.a_bytes,
            copies=0 if a_in_place else out_across * (a_readers * (1 if workload.a_batched else batch_loops)),
        ),
        b=Feed(
            sharing=plans.b_sharing,
            consumers=down,
            panels=across * k_splits,
            in_place=b_in_place,
            noc=0,
            writes_output=True,
            depth=b_depth,
            bytes_per_copy=workload.b_bytes,
            copies=0 if b_in_place else out_down * (b_readers * (1 if workload.b_batched else batch_loops)),
        ),
    )


def can_fuse_transposed_a(workload: Workload) -> bool:
    return not workload.transpose_a or not workload.has_batches or uniform(workload.m_tiles == 1)


def can_fuse_batch(workload: Workload) -> bool:
    return not workload.b_batched and can_fuse_transposed_a(workload)


def batch_fusions(workload: Workload) -> tuple[bool, ...]:
    """The values of fuse_batch that are legal and differ in effect."""
    if not can_fuse_batch(workload):
        return (False,)
    return (True,) if workload.batch == 1 or a_is_sharded(workload) else (True, False)
