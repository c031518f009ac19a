"""A rough time for each choice, without its blockings. It only orders the trials: it is no bound, and no prediction.

Its figures are rounded from a least-squares fit to the cost model's own best plans. The search corrects it as it goes.
"""

from typing import NamedTuple

import numpy as np

from cost_models.cycles.calibration import Calibration
from cost_models.cycles.constants import Constants
from cost_models.problem.hardware import Board
from cost_models.problem.workload import Workload
from cost_models.space.demands import Demands, Figures, OperandDemand
from cost_models.vocabulary import TILE_SIDE, DataFormat, Family, Memory

OUT_BLOCK_SHARE = 0.4  # of L1, that an out block may take
UNPACK_SLOWDOWN, PACK_CYCLES = 1.1, 15
# How many times its bytes' time on one link a tile takes
READING, MULTICASTING, CHAINING, WRITING, REDUCING = 0.9, 1.2, 1.8, 0.4, 2.0
CROWDING = 0.05  # more for a core that reads for itself, times the root of the number of cores
L1_CROWDING = 0.75  # for each tile that any core moves to or from an interleaved L1, over the grid's side
TRANSPOSED_SLOWDOWN = 1.35  # of the transfers, whose links then cross the DRAM columns the slow way
DRAM_READ_SHARE, DRAM_WRITE_SHARE = 0.75, 0.6  # of the peak; cores that stream from their own bank reach all of it
SINGLE_BUFFER_SHARE = 0.6  # of the shorter stage, that one buffer cannot hide
USUAL_K_BLOCK, K_BLOCK_CYCLES = 8, 400
START_CYCLES, TURN_CYCLES, SLICE_CYCLES, PADDING_CYCLES = 5000, 700, 700, 200


class PriorTerms(NamedTuple):
    """Nanoseconds that add up to the prior."""

    compute: Figures
    a_delivery: Figures
    b_delivery: Figures
    dram: Figures
    write: Figures
    overhead: Figures


def prior_terms(demands: Demands, numerics: Workload, board: Board, calibration: Calibration) -> PriorTerms:
    """Compute, delivery and DRAM overlap, so the slowest sets most of the pace. The output is written after them."""
    a_bytes, b_bytes = _fetched_bytes(demands, numerics, board)
    slowdown = 1 + (TRANSPOSED_SLOWDOWN - 1) * demands.column("transpose_mcast")
    zeroing = -numerics.k % TILE_SIDE * PADDING_CYCLES * demands.turns * demands.height
    streams = demands.is_any("b_memory", Memory.DRAM_WIDTH_SHARDED)
    streams &= demands.is_any("family", Family.DRAM_SHARDED, Family.CUSTOM)
    dram_bytes = demands.a.dram_tiles * a_bytes / DRAM_READ_SHARE
    dram_bytes += demands.b.dram_tiles * b_bytes / np.where(streams, 1, np.float32(DRAM_READ_SHARE))
    compute = _compute_cycles(demands, numerics, calibration.constants[board.chip.name])
    feeds = (
        _link_cycles(demands, demands.a, board) * a_bytes * slowdown + zeroing,
        _link_cycles(demands, demands.b, board) * b_bytes * slowdown,
        dram_bytes * slowdown / board.dram_bytes_per_cycle,
    )
    squares = [each * each for each in (compute, *feeds)]
    whole = np.add.reduce(squares)
    exposed = (demands.columns["buffer_depth"] == 1) * np.minimum(compute, np.maximum.reduce(feeds))
    pace = (np.sqrt(whole) + SINGLE_BUFFER_SHARE * exposed) / whole
    overhead = START_CYCLES + TURN_CYCLES * demands.turns + SLICE_CYCLES * (demands.column("k_splits") - 1)
    overhead += _short_k_block_cycles(demands)
    cycles = (*(each * pace for each in squares), _write_cycles(demands, numerics, board), overhead)
    return PriorTerms(*(each * (1000 / board.clock_mhz) for each in cycles))


def _fetched_bytes(demands: Demands, numerics: Workload, board: Board) -> tuple[Figures, Figures]:
    """The bytes fetched for a tile of A and of B.

    A part too large for L1 is cut into out blocks, and each fetches its operands again.
    """
    sums_bytes = DataFormat.FP32.tile_bytes if numerics.fp32_acc else 0
    tiles = OUT_BLOCK_SHARE * board.l1_free_bytes / (numerics.out_dtype.tile_bytes + sums_bytes)
    height, width = _squarest(demands, max(tiles, 1))
    return numerics.a_dtype.tile_bytes * demands.width / width, numerics.b_dtype.tile_bytes * demands.height / height


def _squarest(demands: Demands, tiles: float) -> tuple[Figures, Figures]:
    """The sides of a block of that many tiles at most, within one core's part."""
    height = np.minimum(demands.height, np.maximum(tiles**0.5, tiles / demands.width))
    return height, np.minimum(demands.width, tiles / height)


def _compute_cycles(demands: Demands, numerics: Workload, constants: Constants) -> Figures:
    height, width = _squarest(demands, numerics.dst_tiles)
    unpacked_bytes = numerics.a_dtype.tile_bytes / width + numerics.b_dtype.tile_bytes / height
    unpack = unpacked_bytes * float(UNPACK_SLOWDOWN / constants.unpack_bytes_per_cycle)
    math = float(numerics.fidelity.tile_product_cycles + constants.product_overhead_cycles)
    return np.asarray(demands.products * np.sqrt(math**2 + unpack * unpack) + demands.out_tiles * PACK_CYCLES)


def _short_k_block_cycles(demands: Demands) -> Figures:
    """Shards of A that do not divide K evenly force short K blocks, and each block is handed over and packed."""
    usual = np.minimum(demands.k_tiles, USUAL_K_BLOCK)
    extra_blocks = demands.k_tiles / np.minimum(demands.column("a_k_tiles"), usual) - demands.k_tiles / usual
    return extra_blocks * (K_BLOCK_CYCLES * demands.turns + PACK_CYCLES * demands.out_tiles)


def _link_cycles(demands: Demands, operand: OperandDemand, board: Board) -> Figures:
    """For each byte of a tile."""
    passing = operand.is_multicast * np.float32(MULTICASTING) + operand.is_chained * np.float32(CHAINING)
    passing = np.where(passing > 0, passing, CROWDING * np.sqrt(demands.column("cores")))
    own = operand.core_tiles * (passing + ~operand.is_sharded * np.float32(READING))
    return np.asarray((own + operand.l1_tiles * (L1_CROWDING / board.grid.cores**0.5)) / board.chip.noc_bytes_per_cycle)


def _write_cycles(demands: Demands, numerics: Workload, board: Board) -> Figures:
    out, link = numerics.tensors["out"], board.chip.noc_bytes_per_cycle
    is_written = ~demands.in_shards("out")
    is_split = demands.columns["k_splits"] > 1
    own = demands.out_tiles * (is_written * np.float32(WRITING) + is_split * np.float32(REDUCING))
    into_dram = np.float32(out.bytes / board.dram_bytes_per_cycle / DRAM_WRITE_SHARE)
    into_l1 = is_written * np.float32(L1_CROWDING * out.bytes / link / board.grid.cores**0.5)
    return np.asarray(own * (out.dtype.tile_bytes / link) + np.where(demands.in_dram("out"), into_dram, into_l1))
