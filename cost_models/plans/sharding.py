"""The layout that a workload declares for a tensor, with what it leaves open filled in."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

from cost_models.errors import InputError
from cost_models.plans.arrays import ceil_div
from cost_models.plans.blocking import divisors, spread_counts
from cost_models.plans.distinct import per_distinct
from cost_models.plans.layouts import INTERLEAVED, Layout
from cost_models.problem.hardware import Board
from cost_models.problem.tensors import TensorSpec
from cost_models.problem.workload import Workload
from cost_models.vocabulary import TILE_SIDE, Grid, Memory, Orientation


def a_is_sharded(workload: Workload) -> bool:
    """Whether A is sharded over the cores."""
    return workload.a_memory.is_sharded and workload.a_memory.in_l1


def b_is_in_place(workload: Workload) -> bool:
    """Whether B is sharded over the cores, rather than the banks."""
    return workload.b_memory.is_sharded and workload.b_memory.in_l1


def a_is_column_major(workload: Workload) -> bool:
    return workload.tensors["a"].is_column_major


def declared_layout(
    tensor: TensorSpec, board: Board, grid: Grid | None = None, per_core_m: int | None = None, in0_block_w: int = 1
) -> Layout:
    """What the workload leaves open is chosen to suit the given parts of a plan."""
    if not tensor.memory.is_sharded:
        return INTERLEAVED[tensor.memory]
    layout: Layout = per_distinct(lambda *cells: _sharded_layout(board, *cells), tensor, grid, per_core_m, in0_block_w)
    return layout


@lru_cache(maxsize=2**16)  # a table's rows ask again each time that they are parted
def _sharded_layout(
    board: Board, tensor: TensorSpec, grid: Grid | None, per_core_m: int | None, in0_block_w: int
) -> Layout:
    if not tensor.memory.in_l1:
        banks = tensor.shard_cores or (tensor.shard_grid or Grid(board.dram_banks, 1)).cores
        return _shards(tensor, banks, banks, tensor.rows, ceil_div(tensor.columns, banks))
    _check_fits_board(tensor, board)
    if grid is None or not _holds(board.grid, grid) or (tensor.shard_cores or 1) > grid.cores:
        grid = board.grid
    if tensor.memory is Memory.L1_BLOCK_SHARDED:
        return _block_shards(tensor, board, grid, per_core_m)
    cores = tensor.shard_cores or (tensor.shard_grid or _shaped_grid(tensor) or Grid(0, 0)).cores
    if tensor.memory is Memory.L1_HEIGHT_SHARDED:
        cores = cores or _filled(tensor.rows, min(grid.cores, ceil_div(tensor.rows, per_core_m or 1)))
        height = _shard_side(tensor, tensor.rows, cores, per_core_m)
        width = tensor.columns
    else:
        cores = cores or _even_cores(tensor.columns, grid.cores, in0_block_w)
        height, width = tensor.rows, _shard_side(tensor, tensor.columns, cores)
    grid = tensor.shard_grid or (grid if cores <= grid.cores else board.grid)
    by_columns = _fills_columns(tensor, cores)
    return _shards(tensor, cores, grid.y if by_columns else grid.x, height, width, by_columns=by_columns)


def shardings(workload: Workload, board: Board) -> Iterator[Workload]:
    """The workload with A's cores pinned, in each way that is worth a search."""
    a = workload.tensors["a"]
    if not a_is_sharded(workload) or a.is_pinned:
        yield workload
    elif a.memory is Memory.L1_HEIGHT_SHARDED:
        yield from (replace(workload, a_shard_cores=cores) for cores in spread_counts(a.rows, board.grid.cores))
        if not workload.b_batched and (workload.b_memory.is_sharded or workload.out_memory is Memory.L1_BLOCK_SHARDED):
            # Of the multicast families only 2D takes those, and it wants A on one column
            yield from (
                replace(workload, a_shard_grid=Grid(1, cores)) for cores in spread_counts(a.rows, board.grid.y)[1:]
            )
    elif a.memory is Memory.L1_WIDTH_SHARDED:
        yield from (
            replace(workload, a_shard_cores=cores) for cores in divisors(a.columns) if cores <= board.grid.cores
        )
    else:
        most_across, most_down = _oriented(a, board.grid)
        for down in spread_counts(a.rows, most_down):
            for across in spread_counts(a.columns, most_across):
                yield replace(workload, a_shard_grid=_oriented(a, Grid(across, down)))


def _fills_columns(tensor: TensorSpec, cores: int) -> bool:
    """A declared grid is filled in the order of the shards, unless only the other order reaches all its lines."""
    if not (grid := tensor.shard_grid):
        return False
    by_rows = cores > grid.cores - grid.x
    by_columns = cores > grid.cores - grid.y
    return tensor.is_column_major if by_rows == by_columns else by_columns


def _shards(tensor: TensorSpec, cores: int, line: int, height: int, width: int, *, by_columns: bool = False) -> Layout:
    """A declared shape stands in place of the least one, which is given."""
    shape = (height, width)
    if tensor.shard_shape:
        shape = (tensor.shard_shape.height // TILE_SIDE, tensor.shard_shape.width // TILE_SIDE)
        if shape[0] < height or shape[1] < width:
            raise InputError(
                f"{tensor.name}_shard_shape is {tensor.shard_shape}, but on {cores} cores {tensor.memory} shards "
                f"need at least {height * TILE_SIDE}x{width * TILE_SIDE}; give a larger one, or leave it empty"
            )
    orientation = Orientation.COL_MAJOR if tensor.is_column_major else Orientation.ROW_MAJOR
    return Layout.wrapped(tensor.memory, cores, line, shape, orientation, by_columns=by_columns)


def _shaped_grid(tensor: TensorSpec) -> Grid | None:
    """The shards across and down that a declared shape makes."""
    if not (shape := tensor.shard_shape):
        return None
    return Grid(ceil_div(tensor.columns * TILE_SIDE, shape.width), ceil_div(tensor.rows * TILE_SIDE, shape.height))


def _block_shards(tensor: TensorSpec, board: Board, grid: Grid, per_core_m: int | None) -> Layout:
    shaped = _shaped_grid(tensor)
    shard_grid = tensor.shard_grid or (
        _oriented(tensor, shaped) if shaped else _block_grid(tensor, board, grid, per_core_m)
    )
    across, down = _oriented(tensor, shard_grid)
    height = _shard_side(tensor, tensor.rows, down, per_core_m)
    return _shards(tensor, shard_grid.cores, shard_grid.x, height, _shard_side(tensor, tensor.columns, across))


def _block_grid(tensor: TensorSpec, board: Board, grid: Grid, per_core_m: int | None) -> Grid:
    """The rectangle that holds block shards.

    Preferred is one within the plan's grid, then of the plan's height, then tall, then wide.
    """
    rows, columns = tensor.rows, tensor.columns
    (most_across, most_down), within = _oriented(tensor, board.grid), _oriented(tensor, grid)
    cores, downs = tensor.shard_cores, range(1, most_down + 1)
    shapes = [Grid((cores or down) // down, down) for down in downs if (cores or down) % down == 0]
    shapes = [shape for shape in shapes if shape.x <= most_across]
    if not shapes:
        raise InputError(
            f"{tensor.name}_shard_cores is {tensor.shard_cores}, but block shards lie on a rectangle, and no rectangle "
            f"of that many cores fits the {board.grid} grid; give {tensor.name}_shard_grid as XxY"
        )

    def merit(shape: Grid) -> tuple[int, ...]:
        return (
            shape.x <= columns and shape.y <= rows,
            _holds(within, shape),
            per_core_m is not None and shape.y == ceil_div(rows, per_core_m),
            _filled(rows, shape.y) == shape.y and _filled(columns, shape.x) == shape.x,
            shape.y,
            shape.x,
        )

    best = max(shapes, key=merit)
    if not cores:  # one column does as well as any by all but its width, so the height is settled
        best = max((Grid(across, best.y) for across in range(1, most_across + 1)), key=merit)
    return _oriented(tensor, best)


def _check_fits_board(tensor: TensorSpec, board: Board) -> None:
    cores, grid, column = tensor.shard_cores, tensor.shard_grid, f"{tensor.name}_shard"
    if grid and not _holds(board.grid, grid):
        raise InputError(f"{column}_grid is {grid}, but {board.name} has {board.grid} cores; use a grid within that")
    if cores and cores > board.grid.cores:
        raise InputError(f"{column}_cores is {cores}, but {board.name} has {board.grid.cores} cores; use at most that")
    if cores and grid and (cores != grid.cores if tensor.memory is Memory.L1_BLOCK_SHARDED else cores > grid.cores):
        raise InputError(f"{column}_cores is {cores}, but {column}_grid {grid} has {grid.cores} cores; give only one")


def _shard_side(tensor: TensorSpec, tiles: int, cores: int, wanted: int | None = None) -> int:
    """The least side that covers `tiles`, or the `wanted` one if that too fills exactly these cores."""
    if wanted and not tensor.is_pinned and ceil_div(tiles, wanted) == cores:
        return wanted
    return int(ceil_div(tiles, cores))


def _even_cores(k_tiles: int, most: int, in0_block_w: int) -> int:
    """The most cores that split K evenly, into whole K blocks if possible."""
    counts = [cores for cores in divisors(k_tiles) if cores <= most]
    return max(counts, key=lambda cores: (k_tiles // cores % in0_block_w == 0, cores))


def _filled(tiles: int, cores: int) -> int:
    """How many of those cores get a shard."""
    return int(ceil_div(tiles, ceil_div(tiles, cores)))


def _oriented(tensor: TensorSpec, grid: Grid) -> Grid:
    """Cores (x, y) as shards (across, down), and back."""
    return Grid(grid.y, grid.x) if tensor.is_column_major else grid


def _holds(outer: Grid, inner: Grid) -> bool:
    return inner.x <= outer.x and inner.y <= outer.y
