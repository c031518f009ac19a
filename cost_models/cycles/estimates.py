"""Times of plans, at the documented rates of each engine."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from cost_models.arrays import Floats
from cost_models.calibration import Calibration
from cost_models.dataflow import Dataflow, Feed
from cost_models.hardware import Board
from cost_models.plan import Plan, Plans
from cost_models.vocabulary import Sharing, Timing
from cost_models.workload import Workload


@dataclass(frozen=True, kw_only=True)
class Estimate:
    """One plan's predicted time, and where it goes."""

    predicted_ns: float
    low_ns: float
    high_ns: float
    extrapolated: bool
    bottleneck: str
    utilisation: float
    terms: Mapping[str, float]
    roofline_ns: float


def _engines(
    workload: Workload, board: Board, plans: Plans, flow: Dataflow, calibration: Calibration
) -> tuple[dict[str, Floats], dict[str, Floats]]:
    constants = calibration.constants[board.chip.name]
    link = board.chip.noc_bytes_per_cycle
    dram = board.dram_bytes_per_cycle * constants["dram_share"]
    steps = 1.0 * flow.batch_loops * flow.out_blocks_down * flow.out_blocks_across * flow.k_blocks

    def feed(operand: Feed, block_bytes: Floats) -> Floats:
        shared = (operand.consumers > 1) * (operand.sharing is not Sharing.REPLICATED)
        read = (not operand.in_place) * (constants["read_cycles"] + block_bytes / link)
        return read + shared * (constants["multicast_cycles"] + block_bytes / link)

    a = feed(flow.a, 1.0 * plans.out_block_h * plans.in0_block_w * workload.a_dtype.tile_bytes)
    b = feed(flow.b, 1.0 * plans.out_block_w * plans.in0_block_w * workload.b_dtype.tile_bytes)
    unpack = workload.a_dtype.tile_bytes / 64 / plans.subblock_w + workload.b_dtype.tile_bytes / 64 / plans.subblock_h
    product = np.maximum(workload.fidelity.tile_product_cycles, unpack)
    tiles = plans.out_block_h * plans.out_block_w
    reads = sum(
        (not memory.in_l1) * 1.0 * operand.copies * operand.bytes_per_copy
        for operand, memory in ((flow.a, workload.a_memory), (flow.b, workload.b_memory))
    )
    overlapped = {
        "compute": steps * tiles * (plans.in0_block_w * product + 16),
        "A reader": steps * a,
        "B reader": steps * b,
        "DRAM": reads / dram,
    }
    serial = {
        "launch": constants["launch_cycles"],
        "fill": np.maximum(a, b),
        "output": (not workload.out_memory.in_l1) * workload.out_bytes / dram,
    }
    return overlapped, serial


def kernel_ns(workload: Workload, board: Board, plans: Plans, flow: Dataflow, calibration: Calibration) -> Floats:
    """Each plan's time on the device."""
    overlapped, serial = _engines(workload, board, plans, flow, calibration)
    slowest = np.sqrt(np.sqrt(sum(cycles**4 for cycles in overlapped.values())))
    nanoseconds: Floats = (slowest + sum(serial.values())) * 1000 / board.clock_mhz
    return nanoseconds


def estimate(
    workload: Workload,
    board: Board,
    plan: Plan,
    calibration: Calibration,
    *,
    timing: Timing = Timing.DEVICE_KERNEL,
    calls_per_sync: int | None = None,
) -> Estimate:
    """One plan's time as that timing method would see it."""
    from cost_models.families import dataflow

    plans = Plans.of(plan)
    flow = dataflow(workload, board, plans)
    overlapped, serial = _engines(workload, board, plans, flow, calibration)
    kernel = float(kernel_ns(workload, board, plans, flow, calibration))
    bottleneck = max(overlapped, key=lambda name: float(overlapped[name]))
    terms = {name: float(cycles) for name, cycles in serial.items()}
    terms[bottleneck] = kernel * board.clock_mhz / 1000 - sum(terms.values())
    math_ns = workload.tile_products * workload.fidelity.tile_product_cycles / board.grid.cores * 1000 / board.clock_mhz
    predicted = kernel + (timing is not Timing.DEVICE_KERNEL) * (
        500 + (20_000 / calls_per_sync if calls_per_sync else 0)
    )
    return Estimate(
        predicted_ns=predicted,
        low_ns=predicted / 2,
        high_ns=predicted * 2,
        extrapolated=True,
        bottleneck=bottleneck,
        utilisation=math_ns / kernel,
        terms=terms,
        roofline_ns=math_ns,
    )


def sharing_effects(
    workload: Workload, board: Board, plan: Plan, calibration: Calibration
) -> dict[str, tuple[float, float]]:
    """For A and B: (DRAM cycles saved, fabric cycles added) by its sharing, against every consumer reading a copy."""
    from cost_models.families import dataflow

    flow = dataflow(workload, board, Plans.of(plan))
    dram = board.dram_bytes_per_cycle * calibration.constants[board.chip.name]["dram_share"]

    def effects(feed: Feed) -> tuple[float, float]:
        if feed.sharing is Sharing.REPLICATED or feed.consumers == 1:
            return 0.0, 0.0
        moved = float(feed.copies) * feed.bytes_per_copy
        return moved * float(feed.consumers - 1) / dram, moved / float(feed.panels) / board.chip.noc_bytes_per_cycle

    return {"A": effects(flow.a), "B": effects(flow.b)}
