"""A rough time for each choice, without its blockings. It only orders the trials: it is no bound, and no prediction."""

from typing import NamedTuple

import numpy as np

from cost_models.cycles.calibration import Calibration
from cost_models.problem.hardware import Board
from cost_models.problem.workload import Workload
from cost_models.space.demands import Demands, Figures, OperandDemand
from cost_models.vocabulary import Family, Memory

P = dict(  # noqa: C408
    l1=0.5,
    unpack=0.6,
    pack=40.0,
    mcast=1.1,
    drag=0.01,
    chain=1.6,
    read=1.0,
    dram=0.85,
    bank=0.95,
    write=0.6,
    wl=1.0,
    exposed=0.7,
    single=0.6,
    fill=300.0,
    red=300.0,
    l1f=1.0,
    deep=0.0,
    pw=3.0,
    l1w=1.0,
    rep=0.1,
)


class PriorTerms(NamedTuple):
    """Nanoseconds that add up to the prior."""

    compute: Figures
    a_delivery: Figures
    b_delivery: Figures
    dram: Figures
    write: Figures
    overhead: Figures


def prior_terms(demands: Demands, numerics: Workload, board: Board, calibration: Calibration) -> PriorTerms:
    """Compute, delivery and DRAM overlap, so the slowest sets most of the pace. The output is mostly written after."""
    constants, link = calibration.constants[board.chip.name], board.chip.noc_bytes_per_cycle
    a, b, height, width = demands.a, demands.b, demands.height, demands.width
    a_bytes, b_bytes, out_bytes = (each.tile_bytes for each in (numerics.a_dtype, numerics.b_dtype, numerics.out_dtype))

    # A part that does not fit L1 is cut into out blocks, and each fetches its operands again
    block_tiles = P["l1"] * board.l1_free_bytes / (out_bytes + (4096 if numerics.fp32_acc else 0))
    block_h = np.minimum(height, np.maximum(block_tiles**0.5, block_tiles / width))
    block_w = np.minimum(width, block_tiles / block_h)
    a_fetched, b_fetched = a_bytes * width / block_w, b_bytes * height / block_h

    side = numerics.dst_tiles**0.5
    subblock_h = np.minimum(height, np.maximum(side, numerics.dst_tiles / width))
    subblock_w = np.minimum(width, numerics.dst_tiles / subblock_h)
    unpack = (a_bytes / subblock_w + b_bytes / subblock_h) * float(P["unpack"] * 2 / constants.unpack_bytes_per_cycle)
    math = float(numerics.fidelity.tile_product_cycles + constants.product_overhead_cycles)
    compute = demands.products * np.sqrt(math**2 + unpack * unpack) + demands.out_tiles * P["pack"]

    def delivery(operand: OperandDemand, name: str, fetched: Figures) -> Figures:
        passing = operand.is_multicast * (P["mcast"] + P["drag"] * operand.consumers) + operand.is_chained * np.float32(
            P["chain"]
        )
        alone = ~operand.is_multicast & ~operand.is_chained
        return (
            operand.core_tiles
            * fetched
            * (passing + ~demands.in_shards(name) * np.float32(P["read"]) + alone * P["rep"] * (operand.consumers - 1))
            / link
        )

    banked = np.where(
        demands.is_any("b_memory", Memory.DRAM_WIDTH_SHARDED)
        & (demands.is_any("family", Family.DRAM_SHARDED, Family.CUSTOM)),
        P["bank"],
        P["dram"],
    ).astype(np.float32)
    dram = (a.dram_tiles * a_fetched / P["dram"] + b.dram_tiles * b_fetched / banked) / board.dram_bytes_per_cycle
    stages = [compute, delivery(a, "a", a_fetched), delivery(b, "b", b_fetched), dram]
    powers = [each ** P["pw"] for each in stages]
    whole = sum(powers)
    pace = whole ** (1 / P["pw"])
    pace = pace + (demands.columns["buffer_depth"] == 1) * P["single"] * np.minimum(
        compute, np.maximum(np.maximum(stages[1], stages[2]), dram)
    )
    pace = pace * (1 - P["deep"] * (demands.columns["buffer_depth"] > 2))
    tiles = numerics.tensors["out"].tiles
    write = ~demands.in_shards("out") * demands.out_tiles * (P["wl"] * out_bytes / link)
    write += np.where(
        demands.in_dram("out"),
        tiles * out_bytes / board.dram_bytes_per_cycle / P["write"],
        ~demands.in_shards("out") * P["l1w"] * tiles * out_bytes / link / board.grid.cores**0.5 / 4,
    )
    splits = demands.column("k_splits")
    overhead = (
        float(constants.launch_cycles)
        + P["fill"] * demands.turns
        + (splits - 1) * P["red"]
        + (splits > 1) * demands.out_tiles * (P["l1f"] * out_bytes / link)
    )
    cycles = (*(each / whole * pace for each in powers), write * P["exposed"], overhead)
    return PriorTerms(*(each * (1000 / board.clock_mhz) for each in cycles))
