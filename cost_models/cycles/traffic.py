"""What a plan moves over the NoCs: each operand on its way in, and the output on its way out.

NoC 0 routes along x and then y, and NoC 1 along y and then x. So all that NoC 0 brings to a column of cores shares that
column's links, and likewise for NoC 1 and rows. Such a column or row is a lane.
"""

from dataclasses import dataclass

import numpy as np

from cost_models.cycles.banks import NO_CONFLICT, Conflict, conflict, row_period, split_period
from cost_models.families.common.case import Case
from cost_models.plans.arrays import Bools, Floats, Ints
from cost_models.plans.batch import Plans
from cost_models.plans.dataflow import Arrangement, Dataflow, Feed
from cost_models.problem.hardware import Board
from cost_models.vocabulary import Memory, Sharing


@dataclass(frozen=True, kw_only=True)
class Operand:
    """One K block of A or B. Tiles and bytes are for each tile of its depth in K."""

    core_tiles: Floats
    tile_bytes: Ints
    chip_bytes: Floats  # that all readers fetch
    is_read: Bools
    in_dram: Bools
    streams: Bools  # it is sharded in DRAM, so a reader keeps to one bank and works out no addresses
    prefetches: Bools  # the next block's reads are issued before this one's have landed
    on_noc1: Bools
    lane_mates: Floats  # the other readers in a reader's lane
    conflict: Conflict
    own_bank_conflict: Floats
    is_broadcast: Bools
    is_chained: Bools
    span: Ints  # cores that a multicast or chain covers
    single_buffered: Bools


@dataclass(frozen=True, kw_only=True)
class Output:
    """One out block of every core."""

    core_tiles: Floats  # none if they are packed straight into the core's shard
    tile_bytes: Ints
    chip_bytes: Floats
    writers: Ints
    in_dram: Bools
    on_noc0: Bools
    on_both_nocs: Bools
    lane_writers: Floats
    conflict: Conflict
    is_deferred: Bools
    gathered_tiles: Ints  # that the busiest core sends or takes at the end, where others hold the shards


def operand_traffic(case: Case, out_blocks: Floats, *, is_a: bool) -> Operand:
    workload, board, plans, flow = case.workload, case.board, case.plans, case.flow
    feed, memory = (flow.a, workload.a_memory) if is_a else (flow.b, workload.b_memory)
    tile_bytes = (workload.a_dtype if is_a else workload.b_dtype).tile_bytes
    core_tiles = flow.core_m_tiles / flow.out_blocks_down if is_a else flow.core_n_tiles / flow.out_blocks_across
    readers = feed.panels if _is_shared(feed) else flow.cores
    streams = memory is Memory.DRAM_WIDTH_SHARDED and feed.sharing is not Sharing.CHAIN  # a chain reads by tile index
    if streams:  # the banks work side by side, so idle ones save no time
        chip_bytes = core_tiles * (tile_bytes * np.maximum(readers, board.dram_banks))
    else:
        chip_bytes = feed.bytes_per_copy / workload.k_tiles * feed.copies / out_blocks
    shared = own = NO_CONFLICT
    lane_mates: Floats = 0.0
    if memory is Memory.DRAM_INTERLEAVED:
        shared, own = _read_conflicts(case, is_a=is_a)
        lane_mates = np.maximum(readers / _read_lanes(plans, flow, is_a=is_a) - 1, 0)
    beside_banks = flow.arrangement is Arrangement.BANKS  # all over the grid, and apart from A's shards
    return Operand(
        core_tiles=core_tiles,
        tile_bytes=tile_bytes,
        chip_bytes=chip_bytes,
        is_read=not feed.in_place,
        in_dram=not memory.in_l1,
        streams=streams,
        prefetches=streams and beside_banks,
        on_noc1=feed.noc == 1,
        lane_mates=lane_mates,
        conflict=shared,
        own_bank_conflict=own.bank,
        is_broadcast=is_a if beside_banks else (feed.consumers > 1) & (feed.sharing is Sharing.BROADCAST),
        is_chained=(feed.consumers > 1) & (feed.sharing is Sharing.CHAIN),
        span=board.grid.cores if beside_banks else feed.consumers,
        single_buffered=feed.depth == 1,
    )


def output_traffic(case: Case, out_blocks: Floats) -> Output:
    workload, board, plans, flow = case.workload, case.board, case.plans, case.flow
    is_written = not workload.out_memory.is_sharded
    in_dram = workload.out_memory is Memory.DRAM_INTERLEAVED
    on_noc0 = any(feed.writes_output and feed.noc == 0 for feed in (flow.a, flow.b))
    on_both_nocs = flow.a.sharing is flow.b.sharing is Sharing.BROADCAST and not flow.a.in_place
    columns, rows = _columns_and_rows(plans, flow)
    lanes = columns + rows if on_both_nocs else rows if on_noc0 else columns  # the other way round from reads
    core_tiles = flow.core_m_tiles * flow.core_n_tiles / flow.out_blocks_down / flow.out_blocks_across
    shard_or_share = np.maximum(np.minimum(plans.per_core_n, workload.n_tiles), flow.core_n_tiles)
    return Output(
        core_tiles=is_written * core_tiles,
        tile_bytes=workload.out_dtype.tile_bytes,
        chip_bytes=is_written * workload.out_bytes / out_blocks,
        writers=flow.cores,
        in_dram=in_dram,
        on_noc0=on_noc0,
        on_both_nocs=on_both_nocs,
        lane_writers=flow.cores / lanes,
        conflict=_conflict_along_n(board, plans, flow) if in_dram else NO_CONFLICT,
        is_deferred=flow.defers_writes,
        gathered_tiles=shard_or_share if flow.arrangement is Arrangement.BANKS else 0,
    )


def _is_shared(feed: Feed) -> bool:
    return feed.sharing in (Sharing.BROADCAST, Sharing.CHAIN)


def _columns_and_rows(plans: Plans, flow: Dataflow) -> tuple[Ints | Floats, Ints | Floats]:
    """Those that the working cores take up."""
    if flow.arrangement is Arrangement.GRID:
        return (flow.blocks_down, flow.blocks_across) if flow.transposed else (flow.blocks_across, flow.blocks_down)
    if flow.arrangement is Arrangement.LINE:
        columns = np.minimum(flow.cores, plans.grid_x)
        return columns, flow.cores / columns
    if flow.arrangement is Arrangement.SPREAD:
        rows = np.minimum(flow.cores, plans.grid_y)
        return flow.cores / rows, rows
    return flow.cores, flow.cores


def _read_lanes(plans: Plans, flow: Dataflow, *, is_a: bool) -> Ints | Floats:
    """The lanes that an operand's readers lie in. A grid's senders are its first column, or its first row."""
    feed = flow.a if is_a else flow.b
    columns, rows = _columns_and_rows(plans, flow)
    if _is_shared(feed):
        in_first_column = is_a != flow.transposed
        columns, rows = (1, feed.panels) if in_first_column else (feed.panels, 1)
    return rows if feed.noc == 1 else columns


def _read_conflicts(case: Case, *, is_a: bool) -> tuple[Conflict, Conflict]:
    """Among all readers, and within one's block. Cores that share nothing drift apart, and so spread over the banks."""
    workload, board, plans, flow = case.workload, case.board, case.plans, case.flow
    banks = board.dram_banks
    if (not workload.transpose_a) if is_a else workload.transpose_b:
        shared = own = conflict(plans.in0_block_w, row_period(workload.k_tiles, banks), banks)
    elif is_a:
        run = np.minimum(plans.out_block_h, flow.core_m_tiles)
        shared = conflict(run, split_period(plans.per_core_m, banks), banks)
        own = conflict(run, row_period(workload.m_tiles, banks), banks)
    else:
        shared = _conflict_along_n(board, plans, flow)
        own = conflict(np.minimum(plans.out_block_w, flow.core_n_tiles), row_period(workload.n_tiles, banks), banks)
    return shared if _is_shared(flow.a) or _is_shared(flow.b) else NO_CONFLICT, own


def _conflict_along_n(board: Board, plans: Plans, flow: Dataflow) -> Conflict:
    run = np.minimum(plans.out_block_w, flow.core_n_tiles)
    return conflict(run, split_period(plans.per_core_n, board.dram_banks), board.dram_banks)
