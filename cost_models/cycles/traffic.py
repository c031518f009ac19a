"""What a plan moves over the NoCs: each operand on its way in, and the output on its way out.

All that NoC 0 brings to a column of cores shares that column's links, and likewise for NoC 1 and rows. Such a column or
row is a lane. `routes` has the links beside the banks.
"""

from dataclasses import dataclass
from typing import NamedTuple

from cost_models.cycles.arithmetic import Sum, larger, smaller
from cost_models.cycles.banks import NO_CONFLICT, Conflict, conflict, row_period, split_period
from cost_models.cycles.routes import Crowd, crowding, readers_on_a_link
from cost_models.families.common.case import Case
from cost_models.plans.arrays import Bools, Floats, Ints, ceil_div
from cost_models.plans.dataflow import Arrangement, Feed
from cost_models.plans.distinct import per_distinct
from cost_models.vocabulary import TILE_SIDE, Family, Memory, Sharing


class ShortBlock(NamedTuple):
    """The last out block along A's rows or B's columns, where it may be shorter than the others."""

    step_share: Floats  # of the blocks along that side
    tile_share: Floats  # and of the tiles


@dataclass(frozen=True, kw_only=True)
class OperandTraffic:
    """The traffic of one K block of A or B. Tiles and bytes are for each tile of its depth in K."""

    core_tiles: Floats
    last_block: ShortBlock
    tile_bytes: Ints
    chip_bytes: Floats  # that all readers fetch
    kept_share: Floats  # of the blocks, which are still in L1 when they are needed again
    is_read: Bools
    in_dram: Bools
    streams: Bools  # it is sharded in DRAM, so a reader keeps to one bank and works out no addresses
    finds_shards: Bools  # it is sharded, yet read tile by tile
    prefetches: Bools  # the next block's reads are issued before this one's have landed
    on_noc1: Bools
    crowding: Floats
    beside_banks: Bools  # its readers lie beside the banks that they stream from
    bank_readers: Floats  # that stream from one bank
    link_streams: Floats  # bank-side readers whose data shares one link
    lane_mates: Floats  # the other readers in a reader's lane
    conflict: Conflict
    own_bank_conflict: Floats
    zeroed_columns: Ints  # of padding, in each tile at the end of K
    is_broadcast: Bools
    is_chained: Bools
    span: Ints  # cores that a multicast or chain covers
    single_buffered: Bools
    is_held: Bools  # only the first of the out blocks that share it fetches it


@dataclass(frozen=True, kw_only=True)
class OutputTraffic:
    """The traffic of one out block from every core."""

    core_tiles: Floats  # none if they are packed straight into the core's shard
    tile_bytes: Ints
    chip_bytes: Floats
    rows: Floats  # of tiles
    writers: Ints
    in_dram: Bools
    on_noc0: Bools
    on_both_nocs: Bools
    crowding: Floats
    lane_mates: Floats
    conflict: Conflict
    is_deferred: Bools
    gathered_tiles: Ints  # that the busiest core sends or takes at the end, where others hold the shards


def operand_traffic(case: Case, out_blocks: Floats, *, is_a: bool) -> OperandTraffic:
    workload, board, flow = case.workload, case.board, case.flow
    feed, tensor = (flow.a, workload.tensors["a"]) if is_a else (flow.b, workload.tensors["b"])
    memory, tile_bytes = tensor.memory, tensor.dtype.tile_bytes
    core_tiles = flow.core_m_tiles / flow.out_blocks_down if is_a else flow.core_n_tiles / flow.out_blocks_across
    readers = feed.panels if _is_shared(feed) else flow.cores
    kept_share = _kept_share(case) if is_a else 0.0
    streams = memory is Memory.DRAM_WIDTH_SHARDED and not flow.copies_out  # `minimal` reads by tile index
    beside_banks = flow.arrangement is Arrangement.BANKS
    covers_grid = beside_banks and feed.sharing is Sharing.BROADCAST  # its receivers lie all over it
    by_tile = not (streams or feed.in_place)
    bank_readers = _bank_readers(case, readers) if streams else 0.0
    if streams:  # the banks work side by side, so idle ones save no time
        chip_bytes = core_tiles * (tile_bytes * bank_readers * board.dram_banks)
    else:
        fetches = out_blocks * (1 - kept_share) if feed.is_held else out_blocks
        chip_bytes = feed.bytes_per_copy * flow.k_splits / workload.k_tiles * feed.copies / fetches
    shared, own = _read_conflicts(case, is_a=is_a) if memory is Memory.DRAM_INTERLEAVED else (NO_CONFLICT, NO_CONFLICT)
    crowd = _readers(case, readers, is_a=is_a)
    return OperandTraffic(
        core_tiles=core_tiles,
        last_block=_last_block(case, is_a=is_a),
        tile_bytes=tile_bytes,
        chip_bytes=chip_bytes,
        kept_share=kept_share,
        is_read=not feed.in_place,
        in_dram=not memory.in_l1,
        streams=streams,
        finds_shards=by_tile and memory.is_sharded,
        prefetches=feed.prefetches,
        on_noc1=feed.noc == 1,
        crowding=crowding(board, _busy(crowd, chip_bytes, core_tiles * tile_bytes), noc=feed.noc, writes=False)
        if by_tile and not memory.in_l1
        else 0.0,
        beside_banks=streams and beside_banks,
        bank_readers=bank_readers,
        link_streams=_link_streams(case) if streams and beside_banks else 0.0,
        lane_mates=_lane_cores(crowd, along_rows=feed.noc == 1) - 1 if by_tile else 0.0,
        conflict=shared,
        own_bank_conflict=own.bank,
        zeroed_columns=-workload.k % TILE_SIDE * (is_a and flow.zeroes_k_padding),
        is_broadcast=covers_grid or (feed.consumers > 1) & (feed.sharing is Sharing.BROADCAST),
        is_chained=(feed.consumers > 1) & (feed.sharing is Sharing.CHAIN),
        span=board.grid.cores if covers_grid else feed.consumers,
        single_buffered=feed.depth == 1,
        is_held=feed.is_held,
    )


def output_traffic(case: Case, out_blocks: Floats) -> OutputTraffic:
    workload, board, plans, flow = case.workload, case.board, case.plans, case.flow
    is_written = not workload.out_memory.is_sharded
    in_dram = workload.out_memory is Memory.DRAM_INTERLEAVED
    tile_bytes = workload.out_dtype.tile_bytes
    on_noc0 = any(feed.writes_output and feed.noc == 0 for feed in (flow.a, flow.b))
    on_both_nocs = flow.a.sharing is flow.b.sharing is Sharing.BROADCAST and not flow.a.in_place
    core_tiles = flow.core_m_tiles * flow.core_n_tiles / flow.out_blocks_down / flow.out_blocks_across
    # A residual is read at the same step, tile for tile, and counts as that much more of the output
    residual_bytes = workload.tensors["out"].tiles * workload.b_dtype.tile_bytes if workload.addcmul else 0
    chip_bytes = (workload.out_bytes + residual_bytes) / out_blocks
    crowd = _workers(case, slices=1)
    in_row, in_column = (_lane_cores(crowd, along_rows=along_rows) for along_rows in (True, False))
    in_lane = in_row if on_noc0 else in_column
    shard_or_share = flow.core_m_tiles * larger(smaller(plans.per_core_n, workload.n_tiles), flow.core_n_tiles)
    return OutputTraffic(
        core_tiles=is_written * core_tiles,
        tile_bytes=tile_bytes,
        chip_bytes=is_written * chip_bytes,
        rows=flow.core_m_tiles / flow.out_blocks_down,
        writers=flow.slice_cores,
        in_dram=in_dram,
        on_noc0=on_noc0,
        on_both_nocs=on_both_nocs,
        crowding=crowding(board, crowd, noc=int(not on_noc0), writes=True) if in_dram else 0.0,
        lane_mates=(in_row - 1) / 2 if on_both_nocs else in_lane - 1,
        conflict=_conflict_along_n(case) if in_dram else NO_CONFLICT,
        is_deferred=flow.defers_writes,
        gathered_tiles=shard_or_share if flow.arrangement is Arrangement.BANKS and not is_written else 0,
    )


def _last_block(case: Case, *, is_a: bool) -> ShortBlock:
    plans, flow = case.plans, case.flow
    if not flow.copies_out:  # only `minimal` cuts its last block short
        return ShortBlock(step_share=0.0, tile_share=0.0)
    if is_a:
        tiles, blocks, block = flow.core_m_tiles, flow.out_blocks_down, plans.out_block_h
    else:
        tiles, blocks, block = flow.core_n_tiles, flow.out_blocks_across, plans.out_block_w
    return ShortBlock(step_share=1 / blocks, tile_share=1 - (blocks - 1) * block / tiles)


def _is_shared(feed: Feed) -> bool:
    return feed.sharing in (Sharing.BROADCAST, Sharing.CHAIN)


def _kept_share(case: Case) -> Floats:
    """The share of A's blocks that are still in L1 when they are needed again.

    A held panel is fetched fewer times than it is used, and `minimal` turns round in K at each out block.
    """
    workload, flow = case.workload, case.flow
    if flow.keeps_a_block:
        return (1 - 1 / flow.out_blocks_across) / flow.k_blocks
    if not flow.a.is_held:
        return 0.0
    readers = flow.a.consumers if flow.a.sharing is Sharing.REPLICATED else 1
    return 1 - flow.a.copies / (readers * flow.out_blocks_across * workload.batch / workload.a_batches)


def _bank_readers(case: Case, readers: Ints) -> Sum:
    """The readers of the busiest bank."""
    flow = case.flow
    if flow.arrangement is Arrangement.BANKS:
        return readers / flow.blocks_across * smaller(case.plans.workers_per_bank, flow.blocks_across)
    return flow.k_splits * larger(readers / flow.k_splits / case.board.dram_banks, 1)


def _workers(case: Case, *, slices: int) -> Crowd:
    """The cores of that many slices of K."""
    plans, flow = case.plans, case.flow
    cores = flow.slice_cores * slices
    if flow.arrangement is Arrangement.SPREAD:
        return Crowd(cores, plans.grid_y, by_columns=True)
    if flow.arrangement is Arrangement.BANKS:
        return Crowd(cores, plans.grid_x)
    return Crowd(cores, flow.slice_grid[0] * smaller(flow.slices_across, slices))


def _readers(case: Case, readers: Ints, *, is_a: bool) -> Crowd:
    """A slice's senders are its first column, or its first row. Those beside the banks are in no order."""
    flow = case.flow
    if not _is_shared(flow.a if is_a else flow.b):
        return _workers(case, slices=flow.k_splits)
    if flow.arrangement is Arrangement.BANKS:
        return Crowd(readers, case.plans.grid_x)
    if flow.arrangement is Arrangement.GRID and is_a == flow.transposed:
        return Crowd(readers, ceil_div(flow.k_splits, flow.slices_across), by_columns=True)
    return Crowd(readers, flow.slices_across)


def _busy(crowd: Crowd, chip_bytes: Floats, core_bytes: Floats) -> Crowd:
    """The crowd without the cores whose blocks are only padding."""
    return crowd._replace(cores=smaller(chip_bytes / core_bytes, crowd.cores))


def _lane_cores(crowd: Crowd, *, along_rows: bool) -> Floats:
    """How many cores of the crowd lie in one row, or in one column."""
    in_line = smaller(crowd.cores, crowd.line)
    cores: Floats = in_line if along_rows != crowd.by_columns else crowd.cores / in_line
    return cores


def _link_streams(case: Case) -> Sum:
    """Our generator keeps a bank's cores along the bank's own row, where only its own data passes."""
    if case.plans.family is Family.CUSTOM:
        return 0
    board, a = case.board, case.a_layout
    return per_distinct(
        readers_on_a_link, board.chip.name, board.dram_banks, case.plans.workers_per_bank, a.grid, a.cores
    )


def _read_conflicts(case: Case, *, is_a: bool) -> tuple[Conflict, Conflict]:
    """The bank conflicts among all readers, and within one reader's block.

    Cores that share nothing drift apart, and so spread over the banks.
    """
    workload, plans, flow, banks = case.workload, case.plans, case.flow, case.board.dram_banks
    if (not workload.transpose_a) if is_a else workload.transpose_b:
        shared = own = conflict(plans.in0_block_w, row_period(workload.k_tiles, banks), banks)
    elif is_a:
        run = smaller(plans.out_block_h, flow.core_m_tiles)
        shared = conflict(run, split_period(plans.per_core_m, banks), banks)
        own = conflict(run, row_period(workload.m_tiles, banks), banks)
    else:
        shared = _conflict_along_n(case)
        own = conflict(smaller(plans.out_block_w, flow.core_n_tiles), row_period(workload.n_tiles, banks), banks)
    return shared if _is_shared(flow.a) or _is_shared(flow.b) else NO_CONFLICT, own


def _conflict_along_n(case: Case) -> Conflict:
    plans, banks = case.plans, case.board.dram_banks
    run = smaller(plans.out_block_w, case.flow.core_n_tiles)
    return conflict(run, split_period(plans.per_core_n, banks), banks)
