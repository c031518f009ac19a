"""How a profiled matmul's A was sharded. The profiler records only the kind, so the geometry is inferred."""

from collections.abc import Mapping
from typing import Any

from cost_models.plans.blocking import largest_divisor
from cost_models.problem.workload import Workload
from cost_models.vocabulary import Family, Grid, Memory, Orientation


def inferred_shards(
    workload: Workload, plan: Mapping[str, Any], *, cores: int, device: Grid, seen: Grid | None
) -> dict[str, object]:
    """The `a_shard_*` cells that agree with the recorded plan cells and the `cores` that ran, and a note of it.

    `seen` is the grid of an earlier op's output that may be this A.
    """
    has_config = "per_core_m" in plan
    if not workload.a_memory.is_sharded or (plan["family"] is Family.DRAM_SHARDED and not has_config):
        return {}  # the cores that run that family say nothing of A's
    infer = _from_config if has_config else _from_core_count
    shards = infer(workload, plan, cores or device.cores, device)
    evidence = "config" if has_config else "core count"
    if seen and seen.x <= device.x and seen.y <= device.y and _would_serve(seen, shards, workload, plan):
        shards, evidence = seen, "op that made it"
    order = Orientation.COL_MAJOR if plan.get("transpose_mcast") else Orientation.ROW_MAJOR
    return {
        "a_shard_grid" if isinstance(shards, Grid) else "a_shard_cores": shards,
        "a_shard_orientation": order,
        "inferred": f"A's shards on {shards} cores, from the {evidence}",
    }


def _would_serve(seen: Grid, shards: Grid | int, workload: Workload, plan: Mapping[str, Any]) -> bool:
    """A config pins the number of shards, except over K, where any that holds whole K blocks will do."""
    if workload.a_memory is Memory.L1_WIDTH_SHARDED and plan.get("in0_block_w"):
        return bool(workload.k_tiles % (seen.cores * plan["in0_block_w"]) == 0)
    is_block = workload.a_memory is Memory.L1_BLOCK_SHARDED
    return not is_block and seen.cores == (shards.cores if isinstance(shards, Grid) else shards)


def _from_config(workload: Workload, plan: Mapping[str, Any], cores: int, device: Grid) -> Grid | int:
    rows = -(-workload.batch * workload.m_tiles // max(plan["per_core_m"], 1))
    columns = -(-workload.n_tiles // max(plan.get("per_core_n", 1), 1))
    k_blocks = max(workload.k_tiles // max(plan.get("in0_block_w", 1), 1), 1)
    given = Grid(plan.get("grid_x", device.x), plan.get("grid_y", device.y))
    if workload.a_memory is Memory.L1_HEIGHT_SHARDED:
        return Grid(1, rows) if plan["family"] is Family.MCAST_2D else _laid_on(given, rows, device)
    if workload.a_memory is Memory.L1_BLOCK_SHARDED:
        across = largest_divisor(k_blocks, max(columns, cores // rows))
        return Grid(rows, across) if plan.get("transpose_mcast") else Grid(across, rows)
    holders = columns if plan["family"] is Family.DRAM_SHARDED else min(cores, given.cores)
    return _laid_on(given, largest_divisor(k_blocks, min(holders, device.cores)), device)


def _from_core_count(workload: Workload, plan: Mapping[str, Any], cores: int, device: Grid) -> Grid | int:
    """The cores of A's shards, from the count of cores that ran.

    With no config, ttnn follows A's shard grid, so the cores that ran are those that held A.
    """
    given = Grid(plan.get("grid_x", device.x), plan.get("grid_y", device.y))
    if workload.a_memory is not Memory.L1_BLOCK_SHARDED:
        return _laid_on(given, cores, device)
    grids = [Grid(x, cores // x) for x in range(1, device.x + 1) if cores % x == 0 and cores // x <= device.y]
    rows = workload.batch * workload.m_tiles
    return max(
        grids, key=lambda grid: (grid == given, workload.k_tiles % grid.x == 0, rows % grid.y == 0), default=given
    )


def _laid_on(grid: Grid, cores: int, device: Grid) -> Grid | int:
    """Whole rows of `grid`, or else a count of cores, which fill the device's rows."""
    return Grid(grid.x, cores // grid.x) if cores % grid.x == 0 and cores <= grid.cores <= device.cores else cores
