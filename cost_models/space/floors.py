"""Times that no plan under a choice can beat. The search never scores a choice whose floor rules it out."""

from dataclasses import replace

import numpy as np

from cost_models.cycles import move_ns, risk
from cost_models.cycles.calibration import Calibration
from cost_models.families.common.case import Case
from cost_models.problem.hardware import Board
from cost_models.problem.workload import Workload
from cost_models.space.demands import Demands, Figures
from cost_models.vocabulary import Family, Memory

ROUNDING = 1 - 1e-5  # floors are worked out in single precision
_K_BLOCKS = np.arange(1, 257)[:, None]


def kernel_floors_ns(demands: Demands, numerics: Workload, board: Board, calibration: Calibration) -> Figures:
    """The launch, and the slowest of three: the busiest core's math, its link, and DRAM's reads and writes.

    With a single buffer, a core's math and its link take turns.
    """
    constants = calibration.constants[board.chip.name]
    a, b, out = demands.a, demands.b, numerics.tensors["out"]
    a_bytes, b_bytes = numerics.a_dtype.tile_bytes, numerics.b_dtype.tile_bytes
    math = demands.products * float(numerics.fidelity.tile_product_cycles + constants.product_overhead_cycles)
    link = np.maximum(a.core_tiles * a_bytes, b.core_tiles * b_bytes) / board.chip.noc_bytes_per_cycle
    distant = np.float32(constants.distant_read_share)  # of the rate that cores beside the banks reach
    b_share = np.where(demands.is_any("b_memory", Memory.DRAM_WIDTH_SHARDED), 1, distant)
    reads = (a.dram_tiles * (a_bytes / distant) + b.dram_tiles * b_bytes / b_share) / float(constants.dram_read_share)
    writes = demands.in_dram("out") * np.float32(out.bytes / constants.dram_write_share)
    is_serial = demands.is_any("family", Family.CUSTOM) & (demands.columns["buffer_depth"] == 1)
    core = np.where(is_serial, math + link, np.maximum(math, link))
    busiest = np.maximum(core, (reads + writes) / board.dram_bytes_per_cycle)
    ns_per_cycle = float(ROUNDING * constants.clock_stretch * 1000 / board.clock_mhz)
    return np.asarray((busiest + float(constants.launch_cycles)) * ns_per_cycle, dtype=np.float32)


def least_risk(case: Case, calibration: Calibration) -> float:
    """The least factor for thin evidence that any plan of that family pays, on those tensors."""
    plainest = replace(case.plans, in0_block_w=_K_BLOCKS, transpose_mcast=False, workers_per_bank=1)
    return float(np.min(risk(replace(case, plans=plainest), calibration)))


def least_moves_ns(case: Case, calibration: Calibration) -> float:
    """The least time of the moves of any plan on those tensors.

    Shards follow the plan, so a move with a sharded end counts only its DRAM bytes.
    """
    total_ns = 0.0
    for move in (each for each in case.moves if not each.once):
        ends = move.source.memory, move.target.memory
        if not any(memory.is_sharded for memory in ends):
            total_ns += float(move_ns(move, case.board, calibration))
        elif ends[0].in_l1 != ends[1].in_l1:
            tile_bytes = min(move.tensor.dtype.tile_bytes, move.dtype.tile_bytes)
            total_ns += move.tensor.tiles * tile_bytes / case.board.dram_gb_per_s
    return ROUNDING * total_ns
