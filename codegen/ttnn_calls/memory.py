"""The memory config of each tensor under a plan, in Python source."""

from dataclasses import replace
from typing import NamedTuple

from codegen.ttnn_calls.python_source import call
from cost_models.families import dataflow
from cost_models.families.common.rules import shards_under
from cost_models.legality.residency import b_shard_height, bias_is_in_l1
from cost_models.plans.arrays import ceil_div
from cost_models.plans.blocking import wrapped
from cost_models.plans.dataflow import Dataflow
from cost_models.plans.plan import Plan, Plans
from cost_models.plans.sharding import Shards, a_is_column_major, a_is_sharded
from cost_models.problem.hardware import Board
from cost_models.problem.workload import Workload
from cost_models.vocabulary import TILE_SIDE, Family, Grid, Memory

DRAM_CONFIG = "ttnn.DRAM_MEMORY_CONFIG"
_INTERLEAVED = {Memory.DRAM_INTERLEAVED: DRAM_CONFIG, Memory.L1_INTERLEAVED: "ttnn.L1_MEMORY_CONFIG"}


class MemoryConfigs(NamedTuple):
    a: str
    b: str
    bias: str
    out: str


def memory_configs(workload: Workload, board: Board, plan: Plan) -> MemoryConfigs:
    """ttnn shards the output itself, so that config has no shard spec."""
    plans = Plans.of(plan)
    flow = dataflow(workload, board, plans)
    b_shards = _b_shards(workload, board, plan, flow)
    # A kernel that reads B bank by bank reads the bias in the same way, whatever its real layout
    by_bank = workload.b_memory is Memory.DRAM_WIDTH_SHARDED and plan.family in (Family.MCAST_2D, Family.DRAM_SHARDED)
    bias_memory = workload.b_memory if by_bank or bias_is_in_l1(workload, flow) else Memory.DRAM_INTERLEAVED
    a_shards = (
        shards_under(workload, board, plans)
        if a_is_sharded(workload)
        else _over_banks(board, workload.batch * workload.m_tiles, ceil_div(workload.k_tiles, board.dram_banks))
    )
    return MemoryConfigs(
        a=_config(workload.a_memory, a_shards, column_major=a_is_column_major(workload)),
        b=_config(
            workload.b_memory, b_shards, column_major=plan.family is Family.REUSE and a_is_column_major(workload)
        ),
        bias=_config(bias_memory, replace(b_shards, height=1)),
        out=_config(workload.out_memory, None),
    )


def _over_banks(board: Board, height: int, width: int) -> Shards:
    return Shards(grid=Grid(board.dram_banks, 1), cores=board.dram_banks, height=height, width=width)


def _b_shards(workload: Workload, board: Board, plan: Plan, flow: Dataflow) -> Shards:
    """B's shards, were it sharded: over the banks, or on the cores that would otherwise read it."""
    plans = Plans.of(plan)
    if not workload.b_memory.in_l1:
        width = plan.workers_per_bank * ceil_div(workload.n_tiles, board.dram_banks * plan.workers_per_bank)
        return _over_banks(board, workload.k_tiles * (workload.batch if workload.b_batched else 1), width)
    cores = int(flow.cores if plan.family is Family.REUSE else flow.blocks_across)
    height = int(b_shard_height(workload, plans, flow))
    beside_a = plan.family is Family.REUSE and a_is_sharded(workload)
    grid = shards_under(workload, board, plans).grid if beside_a else wrapped(cores, plan.grid_x)
    return Shards(grid=grid, cores=cores, height=height, width=plan.per_core_n)


def _config(memory: Memory, shards: Shards | None, *, column_major: bool = False) -> str:
    if memory in _INTERLEAVED:
        return _INTERLEAVED[memory]
    buffer_type, layout = memory.upper().split("_", 1)
    if shards is None and memory.in_l1:
        return f"ttnn.{memory.upper()}_MEMORY_CONFIG"
    arguments = [f"ttnn.TensorMemoryLayout.{layout}", f"ttnn.BufferType.{buffer_type}"]
    if shards is not None:
        shape = [shards.height * TILE_SIDE, shards.width * TILE_SIDE]
        orientation = f"ttnn.ShardOrientation.{'COL' if column_major else 'ROW'}_MAJOR"
        arguments.append(call("ttnn.ShardSpec", [_cores(shards), shape, orientation], {}))
    return call("ttnn.MemoryConfig", arguments, {})


def _cores(shards: Shards) -> str:
    return f"ttnn.num_cores_to_corerangeset({shards.cores}, ttnn.CoreCoord({shards.grid.x}, {shards.grid.y}), True)"
