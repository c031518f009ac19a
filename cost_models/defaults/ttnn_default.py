"""The config that ttnn picks when it is given none."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import gcd

from cost_models.errors import InputError
from cost_models.families.common import changes
from cost_models.families.common.case import Columns
from cost_models.families.common.filling import TTNN_K_BLOCK
from cost_models.plans.arrays import ceil_div
from cost_models.plans.blocking import divisors, largest_divisor, ttnn_subblocks
from cost_models.plans.layouts import INTERLEAVED, Layout
from cost_models.plans.plan import SIZE_COLUMNS
from cost_models.plans.sharding import a_is_column_major, a_is_sharded, declared_layout
from cost_models.problem.hardware import Board
from cost_models.problem.workload import Workload
from cost_models.vocabulary import DataFormat, Family, Grid, Memory

NARROW_RATIO = 8
PROBE_SIDES = (16, 8, 4, 2)


def ttnn_choice(workload: Workload, board: Board, core_grid: Grid | None) -> Columns:
    """The plan columns of ttnn's choice."""
    if core_grid and (core_grid.x > board.grid.x or core_grid.y > board.grid.y):
        core_grid = board.grid
    shards = declared_layout(workload.tensors["a"], board, core_grid) if a_is_sharded(workload) else None
    if shards and workload.b_memory.is_sharded and not workload.b_batched:
        raise InputError(
            f"ttnn has no default config when A is {workload.a_memory} and B is {workload.b_memory}; give a family"
        )
    chooser = _Chooser(workload, board, core_grid or board.grid, shards)
    if shards and not ((core_grid or shards.cores == 1) and changes.DEFAULT_PREFERS_CORE_GRID.holds_on(board)):
        return chooser.for_shards(shards)
    return chooser.for_core_grid() if core_grid or shards else chooser.unprompted()


def _is_narrow(height: int, width: int) -> bool:
    return max(height, width) // min(height, width) > NARROW_RATIO


@dataclass(frozen=True)
class _Chooser:
    workload: Workload
    board: Board
    grid: Grid
    shards: Layout | None

    def fits(self, height: int, width: int, k_block: int) -> bool:
        """ttnn's rough estimate, which is not what it then allocates."""
        workload = self.workload
        a_tile, b_tile = workload.a_dtype.tile_bytes, workload.b_dtype.tile_bytes
        partial_tile = DataFormat.FP32.tile_bytes if workload.fp32_acc else max(2048, workload.out_dtype.tile_bytes)
        needed = 2 * k_block * (height * a_tile * (1 + workload.transpose_a) + width * b_tile)
        needed += height * width * (a_tile + partial_tile) + width * workload.bias * workload.bias_dtype.tile_bytes
        inputs = [workload.tensors[name] for name in ("a", "b") if not workload.tensors[name].memory.is_sharded]
        free = self.board.l1_free_bytes - sum(INTERLEAVED[each.memory].l1_bytes(each, self.board) for each in inputs)
        if self.shards:
            needed += height * self.shards.width * a_tile
            free -= self.shards.tiles * a_tile
        return needed < free

    def shrink(self, per_core: tuple[int, int], k_blocks: tuple[int, ...]) -> tuple[int, int, int]:
        """(height, width, K block) of the largest out block that fits: the squarest of its area, the last of equals."""
        squarest: dict[int, tuple[int, int]] = {}
        for height in _tried(per_core[0]):
            for width in _tried(per_core[1]):
                rival = squarest.get(height * width)
                if rival is None or max(height, width) <= max(rival):
                    squarest[height * width] = (height, width)
        blocks = [(*squarest[area], k) for area in sorted(squarest, reverse=True) for k in k_blocks]
        return next((block for block in blocks if self.fits(*block)), (1, 1, k_blocks[-1]))

    def subblocks(self, height: int, width: int, *, wide_first: bool = False) -> list[tuple[int, int]]:
        if wide_first:
            return [(h, w) for w, h in ttnn_subblocks(width, height, self.workload.dst_tiles)]
        return ttnn_subblocks(height, width, self.workload.dst_tiles)

    def unprompted(self) -> Columns:
        workload, grid = self.workload, self.grid
        m_tiles, k_tiles, n_tiles = workload.m_tiles, workload.k_tiles, workload.n_tiles
        all_dram = not (workload.a_memory.in_l1 or workload.b_memory.in_l1 or workload.out_memory.in_l1)
        plain = all_dram and workload.is_interleaved
        narrow = workload.is_interleaved and (_is_narrow(m_tiles, n_tiles) or (all_dram and 1 in (m_tiles, n_tiles)))
        side = next((side for side in PROBE_SIDES if self.fits(side, side, 2)), 1)
        down, across = ceil_div(m_tiles, side), ceil_div(n_tiles, side)
        k_block = 1 if k_tiles % 2 and (workload.out_memory.is_sharded or down * across > 1) else 2
        if not plain and (down * across > grid.cores or k_tiles % k_block):
            return {"family": Family.MULTICORE}
        may_be_placed = not plain or changes.DEFAULT_PREFERS_LINES.holds_on(self.board)
        placed = may_be_placed and down * across > 1 and down <= grid.y and across <= grid.x
        out = None if placed else workload.out_memory
        one_a = workload.is_interleaved and not (
            workload.a_batched or changes.DEFAULT_IGNORES_ONE_A.holds_on(self.board)
        )
        if not one_a and ((narrow and n_tiles > m_tiles) or (placed and down == 1) or out is Memory.L1_WIDTH_SHARDED):
            return self.unfused_line(Family.MCAST_1D_IN0, m_tiles, ceil_div(n_tiles, self.board.grid.cores))
        if narrow or one_a or (placed and across == 1) or out is Memory.L1_HEIGHT_SHARDED:
            return self.unfused_line(Family.MCAST_1D_IN1, ceil_div(m_tiles, self.board.grid.cores), n_tiles)
        if plain:
            per_core = ceil_div(m_tiles, grid.y), ceil_div(n_tiles, grid.x)
            *block, k_block = self.shrink(per_core, divisors(1 if k_tiles % grid.x else k_tiles // grid.x)[::-1])
            return _columns(Family.MCAST_2D, grid, k_block, per_core, block, self.subblocks(*block)[0], fused=False)
        if placed or out is Memory.L1_BLOCK_SHARDED:
            if changes.DEFAULT_OVERSIZES_BLOCKS.holds_on(self.board):
                square, subblock = (side, side), (4 if side == 2 else 1, 2)
                return _columns(Family.MCAST_2D, grid, k_block, square, square, subblock, fused=False)
            per_core = min(side, m_tiles), min(side, n_tiles)
            subblock = next((h, w) for h, w in self.subblocks(*per_core) if h == 1 or w == per_core[1])
            fused = workload.out_memory.is_sharded and workload.batch > 1 and not workload.b_batched
            return _columns(Family.MCAST_2D, grid, k_block, per_core, per_core, subblock, fused=fused)
        return {"family": Family.MULTICORE}

    def unfused_line(self, family: Family, per_core_m: int, per_core_n: int) -> Columns:
        *block, k_block = self.shrink((per_core_m, per_core_n), (1 if self.workload.k_tiles % 2 else 2,))
        subblock = self.subblocks(*block)[0]
        return _columns(family, self.board.grid, k_block, (per_core_m, per_core_n), block, subblock, fused=False)

    def for_core_grid(self) -> Columns:
        workload, grid = self.workload, self.grid
        rows, k_tiles, n_tiles = workload.a_batches * workload.m_tiles, workload.k_tiles, workload.n_tiles
        if shards := self.shards:
            if workload.b_batched:
                whole = shards.height, n_tiles
                subblock = self.subblocks(*whole, wide_first=True)[0]
                return _columns(Family.REUSE, grid, shards.width, whole, whole, subblock, fused=False)
            if workload.a_memory is Memory.L1_BLOCK_SHARDED:
                return self.prompted_2d(
                    (shards.height, max(1, n_tiles * shards.width // k_tiles)), gcd(shards.width, k_tiles)
                )
        if workload.b_batched:
            whole = workload.m_tiles, n_tiles
            if not workload.b_memory.is_sharded and not self.fits(*whole, 1):
                return self.unprompted()
            return _columns(
                Family.REUSE, grid, 1, whole, whole, self.subblocks(*whole, wide_first=True)[0], fused=False
            )
        if not shards and not _is_narrow(rows, n_tiles) and 1 not in (workload.m_tiles, k_tiles, n_tiles):
            per_core = ceil_div(rows, grid.y), ceil_div(n_tiles, grid.x)
            return self.prompted_2d(per_core, largest_divisor(k_tiles, TTNN_K_BLOCK))
        tall = workload.a_memory is Memory.L1_HEIGHT_SHARDED if shards else rows > n_tiles
        per_core = (ceil_div(rows, grid.cores), n_tiles) if tall else (rows, ceil_div(n_tiles, grid.cores))
        *block, k_block = self.shrink(per_core, (largest_divisor(k_tiles, ceil_div(k_tiles, grid.cores)),))
        family = Family.MCAST_1D_IN1 if tall else Family.MCAST_1D_IN0
        return _columns(family, grid, k_block, per_core, block, self.subblocks(*block, wide_first=True)[0], fused=True)

    def prompted_2d(self, per_core: tuple[int, int], k_block: int) -> Columns:
        *block, k_block = self.shrink(per_core, (k_block,))
        height, width = self.subblocks(*block, wide_first=True)[0]
        subblock = (height if width == per_core[1] else 1, width)
        columns = _columns(Family.MCAST_2D, self.grid, k_block, per_core, block, subblock, fused=True)
        return {**columns, "transpose_mcast": a_is_column_major(self.workload)}

    def for_shards(self, shards: Layout) -> Columns:
        workload = self.workload
        rows, k_tiles, n_tiles = workload.a_batches * workload.m_tiles, workload.k_tiles, workload.n_tiles
        k_block, transposed = gcd(shards.width, k_tiles), False
        if workload.b_batched:
            whole = shards.height, n_tiles
            return _columns(Family.REUSE, shards.grid, shards.width, whole, whole, self.subblock(*whole), fused=False)
        if workload.a_memory is Memory.L1_WIDTH_SHARDED:
            family, per_core = Family.MCAST_1D_IN0, (rows, ceil_div(n_tiles, shards.cores))
        elif workload.a_memory is Memory.L1_HEIGHT_SHARDED:
            family, per_core = Family.MCAST_1D_IN1, (shards.height, n_tiles)
        elif 1 in shards.grid:
            return self.prompted_2d((shards.height, max(1, n_tiles * shards.width // k_tiles)), k_block)
        else:
            transposed = a_is_column_major(workload)
            across, down = reversed(shards.grid) if transposed else shards.grid
            family, per_core = Family.MCAST_2D, (ceil_div(rows, down), ceil_div(n_tiles, across))
            k_block = k_block if across == k_tiles // shards.width else 1
        height, width, k_block = self.shrink(per_core, (k_block,))
        if family is not Family.MCAST_2D and workload.out_memory.is_sharded and width != per_core[1]:
            height = 1
        block = height, width
        columns = _columns(family, shards.grid, k_block, per_core, block, self.subblock(*block), fused=True)
        return {**columns, "transpose_mcast": transposed}

    def subblock(self, height: int, width: int) -> tuple[int, int]:
        """Beside a sharded A, a sharded output gets one whole row of the block, or else a single tile."""
        if self.workload.out_memory.is_sharded:
            return 1, width if width <= self.workload.dst_tiles else 1
        return self.subblocks(height, width)[0]


def _tried(per_core: int) -> list[int]:
    """Block sides in the order in which ttnn lists them."""
    return [per_core, 1, *(size for size in reversed(divisors(per_core)) if 1 < size < per_core)]


def _columns(
    family: Family,
    grid: Grid,
    k_block: int,
    per_core: Sequence[int],
    block: Sequence[int],
    subblock: Sequence[int],
    *,
    fused: bool,
) -> Columns:
    sizes = (*grid, k_block, *per_core, *block, *subblock)
    return {"family": family, **dict(zip(SIZE_COLUMNS, sizes, strict=True)), "fuse_batch": fused}
