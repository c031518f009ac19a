"""How a sharded A lies on the cores. A sharded B or output has no columns of its own, and follows the plan."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

from cost_models.errors import InputError
from cost_models.plans.arrays import ceil_div
from cost_models.plans.blocking import divisors, wrapped
from cost_models.problem.hardware import Board
from cost_models.problem.workload import Workload
from cost_models.vocabulary import Grid, Memory, Orientation


@dataclass(frozen=True, kw_only=True)
class Shards:
    """A tensor's shards, in tiles, on the first `cores` cores of `grid`, counted row by row."""

    grid: Grid
    cores: int
    height: int
    width: int

    @property
    def tiles(self) -> int:
        return self.height * self.width


def a_is_sharded(workload: Workload) -> bool:
    """Whether A is sharded over the cores."""
    return workload.a_memory.is_sharded and workload.a_memory.in_l1


def b_is_in_place(workload: Workload) -> bool:
    """Whether B is sharded over the cores, rather than the banks."""
    return workload.b_memory.is_sharded and workload.b_memory.in_l1


def a_is_column_major(workload: Workload) -> bool:
    return a_is_sharded(workload) and workload.a_shard_orientation is Orientation.COL_MAJOR


def is_pinned(workload: Workload) -> bool:
    """Whether the workload says which cores hold A."""
    return workload.a_shard_cores is not None or workload.a_shard_grid is not None


@lru_cache(maxsize=1024)
def a_shards(
    workload: Workload, board: Board, grid: Grid | None = None, per_core_m: int | None = None, in0_block_w: int = 1
) -> Shards:
    """The shards of an A in L1. What the workload leaves open is chosen to suit the given parts of a plan."""
    _check_fits_board(workload, board)
    if grid is None or not _holds(board.grid, grid) or (workload.a_shard_cores or 1) > grid.cores:
        grid = board.grid
    rows, columns = workload.batch * workload.m_tiles, workload.k_tiles
    if workload.a_memory is Memory.L1_BLOCK_SHARDED:
        return _block_shards(workload, board, grid, per_core_m)
    cores = workload.a_shard_grid.cores if workload.a_shard_grid else workload.a_shard_cores
    if workload.a_memory is Memory.L1_HEIGHT_SHARDED:
        cores = cores or _filled(rows, min(grid.cores, ceil_div(rows, per_core_m or 1)))
        height, width = _shard_side(workload, rows, cores, "tile rows", per_core_m), columns
    else:
        cores = cores or _even_cores(columns, grid.cores, in0_block_w)
        height, width = rows, _shard_side(workload, columns, cores, "tiles of K")
    return Shards(grid=workload.a_shard_grid or wrapped(cores, grid.x), cores=cores, height=height, width=width)


def shardings(workload: Workload, board: Board) -> Iterator[Workload]:
    """The workload with A's cores pinned, in each way that is worth a search."""
    rows, columns = workload.batch * workload.m_tiles, workload.k_tiles
    if not a_is_sharded(workload) or is_pinned(workload):
        yield workload
    elif workload.a_memory is Memory.L1_HEIGHT_SHARDED:
        yield from (replace(workload, a_shard_cores=cores) for cores in _counts(rows, board.grid.cores))
    elif workload.a_memory is Memory.L1_WIDTH_SHARDED:
        yield from (replace(workload, a_shard_cores=cores) for cores in divisors(columns) if cores <= board.grid.cores)
    else:
        most_across, most_down = _oriented(workload, board.grid)
        for down in _counts(rows, most_down):
            for across in _counts(columns, most_across):
                yield replace(workload, a_shard_grid=_oriented(workload, Grid(across, down)))


def _block_shards(workload: Workload, board: Board, grid: Grid, per_core_m: int | None) -> Shards:
    rows, columns = workload.batch * workload.m_tiles, workload.k_tiles
    shard_grid = workload.a_shard_grid or _block_grid(workload, board, grid, per_core_m)
    across, down = _oriented(workload, shard_grid)
    return Shards(
        grid=shard_grid,
        cores=shard_grid.cores,
        height=_shard_side(workload, rows, down, "tile rows", per_core_m),
        width=_shard_side(workload, columns, across, "tiles of K"),
    )


def _block_grid(workload: Workload, board: Board, grid: Grid, per_core_m: int | None) -> Grid:
    """Of the rectangles that could hold the shards: one within the plan's grid, of the plan's height, tall, wide."""
    rows = workload.batch * workload.m_tiles
    most_across, most_down = _oriented(workload, board.grid)
    shapes = [
        Grid(across, down)
        for across in range(1, min(most_across, workload.k_tiles) + 1)
        for down in range(1, min(most_down, rows) + 1)
        if workload.a_shard_cores in (None, across * down)
    ]
    if not shapes:
        raise InputError(
            f"a_shard_cores is {workload.a_shard_cores}, but no rectangle of that many cores fits both the "
            f"{board.grid} grid and A's {rows}x{workload.k_tiles} tiles; give a_shard_grid as XxY"
        )

    def merit(shape: Grid) -> tuple[int, ...]:
        return (
            _holds(grid, _oriented(workload, shape)),
            per_core_m is not None and shape.y == ceil_div(rows, per_core_m),
            _filled(rows, shape.y) == shape.y and _filled(workload.k_tiles, shape.x) == shape.x,
            shape.y,
            shape.x,
        )

    return _oriented(workload, max(shapes, key=merit))


def _check_fits_board(workload: Workload, board: Board) -> None:
    cores, grid = workload.a_shard_cores, workload.a_shard_grid
    if grid and not _holds(board.grid, grid):
        raise InputError(f"a_shard_grid is {grid}, but {board.name} has {board.grid} cores; use a grid within that")
    if cores and cores > board.grid.cores:
        raise InputError(f"a_shard_cores is {cores}, but {board.name} has {board.grid.cores} cores; use at most that")
    if cores and grid and cores != grid.cores:
        raise InputError(f"a_shard_cores is {cores}, but a_shard_grid {grid} has {grid.cores} cores; give only one")


def _shard_side(workload: Workload, tiles: int, cores: int, what: str, wanted: int | None = None) -> int:
    """The least side that covers `tiles`, or the `wanted` one if that too fills exactly these cores."""
    if cores > tiles:
        column = f"a_shard_grid {workload.a_shard_grid}" if workload.a_shard_grid else f"a_shard_cores {cores}"
        raise InputError(f"{column} spreads A's {tiles} {what} over {cores} cores; use at most {tiles}")
    if wanted and not is_pinned(workload) and ceil_div(tiles, wanted) == cores:
        return wanted
    return int(ceil_div(tiles, cores))


def _even_cores(k_tiles: int, most: int, in0_block_w: int) -> int:
    """The most cores that split K evenly, into whole K blocks if possible."""
    counts = [cores for cores in divisors(k_tiles) if cores <= most]
    return max(counts, key=lambda cores: (k_tiles // cores % in0_block_w == 0, cores))


def _filled(tiles: int, cores: int) -> int:
    """How many of those cores get a shard."""
    return int(ceil_div(tiles, ceil_div(tiles, cores)))


def _counts(tiles: int, most: int) -> list[int]:
    return [cores for cores in range(1, most + 1) if _filled(tiles, cores) == cores]


def _oriented(workload: Workload, grid: Grid) -> Grid:
    """Cores (x, y) as shards (across, down), and back."""
    return Grid(grid.y, grid.x) if a_is_column_major(workload) else grid


def _holds(outer: Grid, inner: Grid) -> bool:
    return inner.x <= outer.x and inner.y <= outer.y


def interleaved_input_bytes(workload: Workload, board: Board) -> int:
    """What A and B take on every core, of those two that are interleaved in L1."""
    return l1_interleaved_bytes(workload.a_memory, workload.a_bytes, workload.a_dtype.tile_bytes, board) + (
        l1_interleaved_bytes(workload.b_memory, workload.b_bytes, workload.b_dtype.tile_bytes, board)
    )


def l1_interleaved_bytes(memory: Memory, tensor_bytes: int, tile_bytes: int, board: Board) -> int:
    """Tiles are dealt round all the cores, and each core sets aside as much as the fullest."""
    if memory is not Memory.L1_INTERLEAVED:
        return 0
    return int(ceil_div(tensor_bytes // tile_bytes, board.grid.cores)) * tile_bytes
