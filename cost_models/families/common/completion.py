"""Filling the gaps in a config as ttnn would."""

from cost_models.families.common.buffers import shared_by
from cost_models.families.common.definition import Columns
from cost_models.families.common.rules import out_is_sharded
from cost_models.families.common.tiled import can_fuse_batch, rows
from cost_models.plans.arrays import Bools, ceil_div, common_divisor
from cost_models.plans.blocking import favourite_subblock, largest_divisor
from cost_models.plans.layouts import Layout
from cost_models.plans.sharding import a_is_sharded, declared_layout
from cost_models.problem.hardware import Board
from cost_models.problem.workload import Workload
from cost_models.vocabulary import Grid, Sharing

TTNN_K_BLOCK = 4  # where ttnn starts when it is given a grid and no config


def given_shards(workload: Workload, board: Board, given: Columns) -> Layout | None:
    """A's shards, if it has any, under a plan that is given in part."""
    if not a_is_sharded(workload):
        return None
    grid = Grid(given.get("grid_x", board.grid.x), given.get("grid_y", board.grid.y))
    return declared_layout(workload.tensors["a"], board, grid, given.get("per_core_m"), given.get("in0_block_w", 1))


def given_grid(board: Board, given: Columns, shards: Layout | None = None) -> Grid:
    whole = shards.grid if shards else board.grid
    return Grid(given.get("grid_x", whole.x), given.get("grid_y", whole.y))


def complete_subblock(workload: Workload, given: Columns, block_h: int, block_w: int) -> Columns:
    """ttnn's favourite subblock, of those that agree with what is given."""
    if "subblock_h" in given and "subblock_w" in given:
        return {name: given[name] for name in ("subblock_h", "subblock_w")}

    def suits(height: int, width: int) -> Bools:
        agrees: Bools = (given.get("subblock_h", height) == height) & (given.get("subblock_w", width) == width)
        return agrees & (height == 1 or not out_is_sharded(workload) or width == block_w)

    otherwise = given.get("subblock_h", 1), given.get("subblock_w", 1)
    height, width = favourite_subblock((block_h, block_w), workload.dst_tiles, suits=suits, otherwise=otherwise)
    return {"subblock_h": height, "subblock_w": width}


def complete_tiled(workload: Workload, board: Board, given: Columns, *, cores_down: int, cores_across: int) -> Columns:
    """Fill the gaps in a plan that is to be split over that many cores."""
    shards = given_shards(workload, board, given)
    grid = given_grid(board, given, shards)
    fuse_batch = given.get("fuse_batch", can_fuse_batch(workload))
    m_tiles = rows(workload, fuse_batch)
    per_core_m = given.get("per_core_m", shards.height if shards else ceil_div(m_tiles, cores_down))
    per_core_n = given.get("per_core_n", ceil_div(workload.n_tiles, cores_across))
    block_h, block_w = given.get("out_block_h", per_core_m), given.get("out_block_w", per_core_n)
    k_block = (
        common_divisor(shards.width, workload.k_tiles) if shards else largest_divisor(workload.k_tiles, TTNN_K_BLOCK)
    )
    return {
        "grid_x": grid.x,
        "grid_y": grid.y,
        "in0_block_w": given.get("in0_block_w", k_block),
        "per_core_m": per_core_m,
        "per_core_n": per_core_n,
        "out_block_h": block_h,
        "out_block_w": block_w,
        **complete_subblock(workload, given, block_h, block_w),
        "fuse_batch": fuse_batch,
        "a_sharing": shared_by(ceil_div(workload.n_tiles, per_core_n), Sharing.BROADCAST),
        "b_sharing": shared_by(ceil_div(m_tiles, per_core_m), Sharing.BROADCAST),
    }
