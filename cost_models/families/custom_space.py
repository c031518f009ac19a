"""The outer choices of the `custom` family: blocks on the grid, and blocks beside the DRAM banks."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import product

from cost_models.families.common import multicast, tiled
from cost_models.families.common.completion import given_shards
from cost_models.plans.arrays import Figure, ceil_div, uniform
from cost_models.plans.blocking import Cuts, Split, divisors, exact_cuts, spreads, wrapped
from cost_models.problem.hardware import Board
from cost_models.problem.workload import Workload
from cost_models.vocabulary import Grid, Memory, Sharing

DEPTHS, SLICED_DEPTHS = (2, 1, 3, 4), (2, 3)
ROUND_SIZES = (1, 2, 3, 4, 6, 8, 10, 12, 16, 24, 32)  # of a K block in a slice, and of the count of slices
SKINNY_TILES = 16  # with more than this on both sides, the output's blocks alone keep every core busy
MOST_WORKERS_PER_BANK = MOST_ROWS_BESIDE_BANKS = 4


def bank_columns(workload: Workload, board: Board, workers_per_bank: int) -> Figure:
    """The tile columns of a DRAM-sharded B that one core beside a bank takes."""
    return ceil_div(workload.n_tiles, board.dram_banks * workers_per_bank)


def has_block_shards(workload: Workload) -> bool:
    """Such a tensor ties the per-core blocks to the rows and columns of the grid."""
    return Memory.L1_BLOCK_SHARDED in (workload.a_memory, workload.out_memory)


def suits_banks(workload: Workload) -> bool:
    """Cores beside the banks pass A along long chains, which pays only while it has few rows."""
    is_free = not has_block_shards(workload) and workload.out_memory is not Memory.L1_HEIGHT_SHARDED
    return (
        workload.b_memory is Memory.DRAM_WIDTH_SHARDED
        and is_free
        and uniform(workload.m_tiles * workload.batch <= 2 * SKINNY_TILES)
    )


def most_slices(workload: Workload, blocks: tuple[int, int], grid: Grid, transposed: bool) -> int:
    """How many slices of K the grid holds, each on that many blocks down and across."""
    box = _box(workload, blocks, grid.x, transposed)
    return (grid.x // box.x) * (grid.y // box.y)


def _box(workload: Workload, blocks: tuple[int, int], grid_x: int, transposed: bool) -> Grid:
    down, across = blocks
    if 1 in blocks and not has_block_shards(workload):
        return wrapped(down * across, grid_x)
    return Grid(down, across) if transposed else Grid(across, down)


def splits(workload: Workload, board: Board) -> Iterator[Split]:
    for fuse_batch in tiled.batch_fusions(workload):
        yield from _on_grid(workload, board, fuse_batch)
        if suits_banks(workload):
            yield from _beside_banks(workload, board, fuse_batch)


def _on_grid(workload: Workload, board: Board, fuse_batch: bool) -> tuple[Split, ...]:
    m_tiles = tiled.rows(workload, fuse_batch)
    shards = given_shards(workload, board, {})
    most_down = 1 if workload.out_memory is Memory.L1_WIDTH_SHARDED else board.grid.cores
    all_heights = multicast.height_splits(m_tiles, most_down, shards if fuse_batch else None)
    grid_x = (
        shards.grid.x if shards and shards.memory is Memory.L1_HEIGHT_SHARDED and shards.grid.y > 1 else board.grid.x
    )
    unpinned = workload.placed({"a": workload.a_memory})
    return _remembered_blocks(unpinned, board.grid, fuse_batch, tuple(all_heights.items()), grid_x)


@lru_cache(maxsize=64)
def _remembered_blocks(
    workload: Workload, grid: Grid, fuse_batch: bool, heights: tuple[tuple[int, Cuts], ...], grid_x: int
) -> tuple[Split, ...]:
    """Many ways of sharding A leave the same heights, and the release changes none."""
    return tuple(_blocks(workload, grid, fuse_batch, dict(heights), grid_x))


def _blocks(
    workload: Workload, grid: Grid, fuse_batch: bool, all_heights: dict[int, Cuts], grid_x: int
) -> Iterator[Split]:
    m_tiles = tiled.rows(workload, fuse_batch)
    all_widths = spreads(workload.n_tiles, 1 if workload.out_memory is Memory.L1_HEIGHT_SHARDED else grid.cores)
    for down, across, transposed in product(all_heights, all_widths, (False, True)):
        if transposed and 1 in (down, across) and not has_block_shards(workload):
            continue
        if workload.b_memory is Memory.DRAM_WIDTH_SHARDED and down == 1 and suits_banks(workload):
            continue
        box = _box(workload, (down, across), grid_x, transposed)
        most = (grid.x // box.x) * (grid.y // box.y)
        is_finest = (down, across) == (max(all_heights), max(all_widths))
        least_cores = 0 if is_finest else grid.cores // 2
        for k_splits in _slice_counts(workload, m_tiles, most, least=ceil_div(least_cores, down * across)):
            beside = min(k_splits, grid.x // box.x)
            a_sharings = _sharings(across, workload.a_memory, k_splits)
            b_sharings = _sharings(down, workload.b_memory, k_splits)
            for depth, a_sharing, b_sharing in product(DEPTHS if k_splits == 1 else (2,), a_sharings, b_sharings):
                yield Split(
                    grid=Grid(beside * box.x, ceil_div(k_splits, beside) * box.y),
                    cores=down * across * k_splits,
                    heights=all_heights[down],
                    widths=all_widths[across],
                    k_blocks=_k_blocks(workload.k_tiles, k_splits),
                    a_sharing=a_sharing,
                    b_sharing=b_sharing,
                    transpose_mcast=transposed,
                    fuse_batch=fuse_batch,
                    buffer_depth=depth,
                    k_splits=k_splits,
                )


def _beside_banks(workload: Workload, board: Board, fuse_batch: bool) -> Iterator[Split]:
    m_tiles = tiled.rows(workload, fuse_batch)
    all_heights = spreads(m_tiles, 1 if workload.out_memory.is_sharded else MOST_ROWS_BESIDE_BANKS)
    workers = {bank_columns(workload, board, count): count for count in range(MOST_WORKERS_PER_BANK, 0, -1)}
    for (width, workers_per_bank), down in product(workers.items(), all_heights):
        across = ceil_div(workload.n_tiles, width)
        for k_splits in _slice_counts(workload, m_tiles, board.grid.cores // (down * across), least=0):
            shared = (Sharing.CHAIN, Sharing.BROADCAST)[: 1 + (down == k_splits == 1)]
            for depth, a_sharing in product(SLICED_DEPTHS, shared if across > 1 else (Sharing.PARTITIONED,)):
                yield Split(
                    grid=board.grid,
                    cores=down * across * k_splits,
                    heights=all_heights[down],
                    widths=exact_cuts(width),
                    k_blocks=_k_blocks(workload.k_tiles, k_splits),
                    a_sharing=a_sharing,
                    b_sharing=Sharing.CHAIN if down > 1 else Sharing.PARTITIONED,
                    fuse_batch=fuse_batch,
                    workers_per_bank=workers_per_bank,
                    buffer_depth=depth,
                    k_splits=k_splits,
                )


def _slice_counts(workload: Workload, m_tiles: int, most: int, *, least: int) -> list[int]:
    """One, if that fits, and then round numbers of slices that have two tiles or more, where the output is skinny."""
    if not most:
        return []
    if min(m_tiles, workload.n_tiles) > SKINNY_TILES:
        return [1]
    most = min(most, workload.k_tiles // 2)
    return [1, *(count for count in sorted({*ROUND_SIZES, most}) if max(least, 2) <= count <= most)]


@lru_cache(maxsize=1024)
def _k_blocks(k_tiles: int, k_splits: int) -> tuple[int, ...]:
    tiles = ceil_div(k_tiles, k_splits)
    short_last = [size for size in ROUND_SIZES if size < tiles and k_splits > 1]
    return tuple(sorted({*divisors(tiles), *short_last}))


def _sharings(consumers: int, memory: Memory, k_splits: int) -> tuple[Sharing, ...]:
    """Copies of their own for all would crowd the few cores or banks of a sharded tensor, and undo a split's gain."""
    if consumers == 1:
        return (Sharing.PARTITIONED,)
    if memory.is_sharded:
        return (Sharing.BROADCAST,)
    return (Sharing.BROADCAST, Sharing.CHAIN, Sharing.REPLICATED)[: 3 if k_splits == 1 else 2]
