"""The config that ttnn picks when it is given none."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from itertools import product
from typing import NamedTuple

from cost_models.errors import InputError
from cost_models.families.common import changes
from cost_models.families.common.completion import TTNN_K_BLOCK
from cost_models.families.common.definition import Columns
from cost_models.plans.arrays import Bools, Figure, ceil_div, common_divisor, greatest, least, select, uniform
from cost_models.plans.blocking import divisors, favourite_subblock, largest_divisor
from cost_models.plans.distinct import per_distinct
from cost_models.plans.layouts import INTERLEAVED, Layout
from cost_models.plans.plan import SIZE_COLUMNS
from cost_models.plans.sharding import a_is_column_major, a_is_sharded, declared_layout
from cost_models.problem.hardware import Board
from cost_models.problem.workload import Workload
from cost_models.vocabulary import DataFormat, Family, Grid, Memory, Variant

NARROW_RATIO = 8
PROBE_SIDES = (2, 4, 8, 16)


def ttnn_choice(workload: Workload, board: Board, core_grid: Grid | None) -> Columns:
    """The plan columns of ttnn's choice."""
    if workload.variant is Variant.SPARSE:
        raise InputError(f"sparse_matmul has no default config; give one of family {Variant.SPARSE.family}")
    if workload.variant:
        return {"family": workload.variant.family}
    if core_grid and uniform((core_grid.x > board.grid.x) | (core_grid.y > board.grid.y)):
        core_grid = board.grid
    shards = declared_layout(workload.tensors["a"], board, core_grid) if a_is_sharded(workload) else None
    if shards and workload.b_memory.is_sharded and not workload.b_batched:
        raise InputError(
            f"ttnn has no default config when A is {workload.a_memory} and B is {workload.b_memory}; give a family"
        )
    chooser = _Chooser(workload, board, core_grid or board.grid, shards)
    if shards and not (changes.DEFAULT_PREFERS_CORE_GRID.holds_on(board) and (core_grid or uniform(shards.cores == 1))):
        return chooser.for_shards(shards)
    return chooser.for_core_grid() if core_grid or shards else chooser.unprompted()


def _is_narrow(height: int, width: int) -> Figure:
    return greatest(height, width) // least(height, width) > NARROW_RATIO


class _Room(NamedTuple):
    """ttnn's rough estimate of what an out block takes of L1, which is not what it then allocates."""

    free_bytes: Figure
    a_bytes: int  # for each tile of A's block, and likewise below
    b_bytes: int
    out_bytes: int
    row_bytes: Figure  # for each row of the out block
    column_bytes: int

    def fits(self, height: int, width: int, k_block: int) -> Bools:
        needed = k_block * (height * self.a_bytes + width * self.b_bytes) + height * width * self.out_bytes
        fits: Bools = needed + height * self.row_bytes + width * self.column_bytes < self.free_bytes
        return fits


def _shrunk(room: _Room, per_core_m: int, per_core_n: int, k_block: int, *, is_flexible: bool) -> tuple[int, int, int]:
    """(height, width, K block) of the largest out block that fits. A flexible K block shrinks before the area does."""
    k_blocks = divisors(k_block)[::-1] if is_flexible else (k_block,)
    for height, width in _out_blocks(per_core_m, per_core_n):
        if room.fits(height, width, k_blocks[-1]):
            return height, width, next(size for size in k_blocks if room.fits(height, width, size))
    return 1, 1, k_blocks[-1]


@lru_cache(maxsize=4096)
def _out_blocks(per_core_m: int, per_core_n: int) -> list[tuple[int, int]]:
    """The out blocks that ttnn tries: from the largest area down, the squarest of each, and the last of equals."""
    squarest: dict[int, tuple[int, int]] = {}
    for height, width in product(_tried(per_core_m), _tried(per_core_n)):
        rival = squarest.get(height * width)
        if rival is None or max(height, width) <= max(rival):
            squarest[height * width] = (height, width)
    return [squarest[area] for area in sorted(squarest, reverse=True)]


@dataclass(frozen=True)
class _Chooser:
    """ttnn's heuristic. Rows of a table diverge wherever it branches on a size."""

    workload: Workload
    board: Board
    grid: Grid
    shards: Layout | None

    @cached_property
    def room(self) -> _Room:
        workload, shards = self.workload, self.shards
        a_tile = workload.a_dtype.tile_bytes
        partial_tile = DataFormat.FP32.tile_bytes if workload.fp32_acc else max(2048, workload.out_dtype.tile_bytes)
        inputs = [workload.tensors[name] for name in ("a", "b") if not workload.tensors[name].memory.is_sharded]
        free = self.board.l1_free_bytes - sum(INTERLEAVED[each.memory].l1_bytes(each, self.board) for each in inputs)
        return _Room(
            free_bytes=free - shards.tiles * a_tile if shards else free,
            a_bytes=(4 if workload.transpose_a else 2) * a_tile,
            b_bytes=2 * workload.b_dtype.tile_bytes,
            out_bytes=a_tile + partial_tile,
            row_bytes=shards.width * a_tile if shards else 0,
            column_bytes=workload.bias_dtype.tile_bytes if workload.bias else 0,
        )

    def shrink(self, per_core: tuple[int, int], k_block: Figure, *, is_flexible: bool = False) -> Figure:
        """(out block, K block)."""
        height, width, k_block = per_distinct(partial(_shrunk, is_flexible=is_flexible), self.room, *per_core, k_block)
        return (height, width), k_block

    def favourite(self, block: tuple[int, int], *, wide_first: bool = False) -> tuple[int, int]:
        return favourite_subblock(block, self.workload.dst_tiles, wide_first=wide_first)

    def unprompted(self) -> Columns:
        workload, grid = self.workload, self.grid
        m_tiles, k_tiles, n_tiles = workload.m_tiles, workload.k_tiles, workload.n_tiles
        all_dram = not (workload.a_memory.in_l1 or workload.b_memory.in_l1 or workload.out_memory.in_l1)
        plain = all_dram and workload.is_interleaved
        is_line = all_dram and least(m_tiles, n_tiles) == 1
        narrow = workload.is_interleaved and uniform(_is_narrow(m_tiles, n_tiles) | is_line)
        side: Figure = 1
        for larger_side in PROBE_SIDES:
            side = select(self.room.fits(larger_side, larger_side, 2), larger_side, side)
        down, across = ceil_div(m_tiles, side), ceil_div(n_tiles, side)
        k_block = select((k_tiles % 2 == 1) & (workload.out_memory.is_sharded or down * across > 1), 1, 2)
        if not plain and uniform((down * across > grid.cores) | (k_tiles % k_block != 0)):
            return {"family": Family.MULTICORE}
        may_be_placed = not plain or changes.DEFAULT_PREFERS_LINES.holds_on(self.board)
        placed = may_be_placed and uniform((down * across > 1) & (down <= grid.y) & (across <= grid.x))
        out = None if placed else workload.out_memory
        one_a = workload.is_interleaved and not (
            workload.a_batched or changes.DEFAULT_IGNORES_ONE_A.holds_on(self.board)
        )
        is_wide = (narrow and uniform(n_tiles > m_tiles)) or (placed and uniform(down == 1))
        if not one_a and (is_wide or out is Memory.L1_WIDTH_SHARDED):
            return self.unfused_line(Family.MCAST_1D_IN0, m_tiles, ceil_div(n_tiles, self.board.grid.cores))
        if narrow or one_a or (placed and uniform(across == 1)) or out is Memory.L1_HEIGHT_SHARDED:
            return self.unfused_line(Family.MCAST_1D_IN1, ceil_div(m_tiles, self.board.grid.cores), n_tiles)
        if plain:
            per_core = ceil_div(m_tiles, grid.y), ceil_div(n_tiles, grid.x)
            block, k_block = self.shrink(
                per_core, select(k_tiles % grid.x == 0, k_tiles // grid.x, 1), is_flexible=True
            )
            return _columns(Family.MCAST_2D, grid, k_block, per_core, block, self.favourite(block), fused=False)
        if placed or out is Memory.L1_BLOCK_SHARDED:
            return self.probed_2d(side, k_block)
        return {"family": Family.MULTICORE}

    def probed_2d(self, side: Figure, k_block: Figure) -> Columns:
        """Each core takes one square block of that side."""
        workload = self.workload
        if changes.DEFAULT_OVERSIZES_BLOCKS.holds_on(self.board):
            square, subblock = (side, side), (select(side == 2, 4, 1), 2)
            return _columns(Family.MCAST_2D, self.grid, k_block, square, square, subblock, fused=False)
        per_core = least(side, workload.m_tiles), least(side, workload.n_tiles)
        subblock = favourite_subblock(per_core, workload.dst_tiles, suits=lambda h, w: h == 1 or w == per_core[1])
        fused = workload.out_memory.is_sharded and workload.has_batches and not workload.b_batched
        return _columns(Family.MCAST_2D, self.grid, k_block, per_core, per_core, subblock, fused=fused)

    def unfused_line(self, family: Family, per_core_m: int, per_core_n: int) -> Columns:
        per_core = per_core_m, per_core_n
        block, k_block = self.shrink(per_core, 2 - self.workload.k_tiles % 2)
        return _columns(family, self.board.grid, k_block, per_core, block, self.favourite(block), fused=False)

    def for_core_grid(self) -> Columns:
        workload, grid = self.workload, self.grid
        rows = workload.a_batches * workload.m_tiles
        k_tiles = workload.k_tiles
        n_tiles = workload.n_tiles
        if shards := self.shards:
            if workload.b_batched:
                whole = shards.height, n_tiles
                subblock = self.favourite(whole, wide_first=True)
                return _columns(Family.REUSE, grid, shards.width, whole, whole, subblock, fused=False)
            if workload.a_memory is Memory.L1_BLOCK_SHARDED:
                return self.prompted_2d(
                    (shards.height, greatest(1, n_tiles * shards.width // k_tiles)),
                    common_divisor(shards.width, k_tiles),
                )
        if workload.b_batched:
            whole = workload.m_tiles, n_tiles
            if not workload.b_memory.is_sharded and not uniform(self.room.fits(*whole, 1)):
                return self.unprompted()
            return _columns(Family.REUSE, grid, 1, whole, whole, self.favourite(whole, wide_first=True), fused=False)
        has_one_tile = (workload.m_tiles == 1) | (k_tiles == 1) | (n_tiles == 1)
        if not shards and not uniform(_is_narrow(rows, n_tiles) | has_one_tile):
            per_core = ceil_div(rows, grid.y), ceil_div(n_tiles, grid.x)
            return self.prompted_2d(per_core, largest_divisor(k_tiles, TTNN_K_BLOCK))
        tall = workload.a_memory is Memory.L1_HEIGHT_SHARDED if shards else uniform(rows > n_tiles)
        per_core = (ceil_div(rows, grid.cores), n_tiles) if tall else (rows, ceil_div(n_tiles, grid.cores))
        block, k_block = self.shrink(per_core, largest_divisor(k_tiles, ceil_div(k_tiles, grid.cores)))
        family = Family.MCAST_1D_IN1 if tall else Family.MCAST_1D_IN0
        return _columns(family, grid, k_block, per_core, block, self.favourite(block, wide_first=True), fused=True)

    def prompted_2d(self, per_core: tuple[int, int], k_block: int) -> Columns:
        block, k_block = self.shrink(per_core, k_block)
        height, width = self.favourite(block, wide_first=True)
        subblock = select(width == per_core[1], height, 1), width
        columns = _columns(Family.MCAST_2D, self.grid, k_block, per_core, block, subblock, fused=True)
        return {**columns, "transpose_mcast": a_is_column_major(self.workload)}

    def for_shards(self, shards: Layout) -> Columns:
        workload = self.workload
        rows = workload.a_batches * workload.m_tiles
        k_tiles = workload.k_tiles
        n_tiles = workload.n_tiles
        k_block, transposed = common_divisor(shards.width, k_tiles), False
        if workload.b_batched:
            whole = shards.height, n_tiles
            return _columns(Family.REUSE, shards.grid, shards.width, whole, whole, self.subblock(*whole), fused=False)
        if workload.a_memory is Memory.L1_WIDTH_SHARDED:
            family = Family.MCAST_1D_IN0
            per_core = (rows, ceil_div(n_tiles, shards.cores))
        elif workload.a_memory is Memory.L1_HEIGHT_SHARDED:
            family, per_core = Family.MCAST_1D_IN1, (shards.height, n_tiles)
        elif uniform(least(*shards.grid) == 1):
            return self.prompted_2d((shards.height, greatest(1, n_tiles * shards.width // k_tiles)), k_block)
        else:
            transposed = a_is_column_major(workload)
            across, down = reversed(shards.grid) if transposed else shards.grid
            family = Family.MCAST_2D
            per_core = (ceil_div(rows, down), ceil_div(n_tiles, across))
            k_block = select(across == k_tiles // shards.width, k_block, 1)
        (height, width), k_block = self.shrink(per_core, k_block)
        if family is not Family.MCAST_2D and workload.out_memory.is_sharded:
            height = select(width == per_core[1], height, 1)
        block = height, width
        columns = _columns(family, shards.grid, k_block, per_core, block, self.subblock(*block), fused=True)
        return {**columns, "transpose_mcast": transposed}

    def subblock(self, height: int, width: int) -> tuple[Figure, Figure]:
        """Beside a sharded A, a sharded output gets one whole row of the block, or else a single tile."""
        if self.workload.out_memory.is_sharded:
            return 1, select(width <= self.workload.dst_tiles, width, 1)
        return self.favourite((height, width))


def _tried(per_core: int) -> list[int]:
    """Block sides in the order in which ttnn lists them."""
    return [per_core, 1, *(size for size in reversed(divisors(per_core)) if 1 < size < per_core)]


def _columns(
    family: Family,
    grid: Grid,
    k_block: Figure,
    per_core: Sequence[Figure],
    block: Sequence[Figure],
    subblock: Sequence[Figure],
    *,
    fused: bool,
) -> Columns:
    sizes = (*grid, k_block, *per_core, *block, *subblock)
    return {"family": family, **dict(zip(SIZE_COLUMNS, sizes, strict=True)), "fuse_batch": fused}
