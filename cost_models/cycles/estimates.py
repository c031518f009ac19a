"""Predicted times: quickly for a batch of plans, and itemised for one."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from cost_models.cycles.calibration import Calibration
from cost_models.cycles.constants import Constants
from cost_models.cycles.evidence import MOVE_WIDTH, Strength, Trust, ratio_width, trust
from cost_models.cycles.pipeline import Stages, Timer, device_ns, reduction_cycles, schedule, second_op_cycles, timed_ns
from cost_models.cycles.traffic import Operand
from cost_models.cycles.transfers import FeedCycles, WriteCycles
from cost_models.cycles.work import Work, work_of
from cost_models.families.common.case import Case
from cost_models.plans.arrays import Floats
from cost_models.plans.dataflow import Dataflow, Feed
from cost_models.problem.hardware import Board
from cost_models.problem.workload import Workload
from cost_models.vocabulary import Timing

MOSTLY = 0.75  # an engine is named after what it spends this share of its time on
ROUNDING = 1e-12  # a term below this share is what a subtraction left of nothing

# glibc hands a batch's temporaries back to the system after every call, and faulting them in again takes 40% of a
# search. Freeing one larger block raises its threshold for that (see M_MMAP_THRESHOLD in `man mallopt`).
np.empty(16 * 2**20, dtype=np.uint8)


@dataclass(frozen=True, kw_only=True)
class Estimate:
    """One plan's predicted time, and where it goes."""

    predicted_ns: float  # with the overhead of the timing method
    low_ns: float  # nine in ten held-out timings of such plans fell within these
    high_ns: float
    extrapolated: bool  # the evidence is weak
    bottleneck: str
    utilisation: float  # of the whole board's matrix units, at this fidelity
    terms: Mapping[str, float]  # cycles that add up to the time on the device
    roofline_ns: float
    trust: Trust

    @property
    def evidence(self) -> Strength:
        """How near the plan lies to real timings."""
        return self.trust.strength

    @property
    def evidence_reason(self) -> str:
        """Why it is not strong."""
        return self.trust.reason

    @property
    def risk(self) -> float:
        return self.trust.risk


def kernel_ns(case: Case, calibration: Calibration) -> Floats:
    """Each plan's time on the device."""
    return device_ns(work_of(case), calibration.constants[case.board.chip.name])


def estimate(
    case: Case,
    calibration: Calibration,
    *,
    timing: Timing = Timing.DEVICE_KERNEL,
    calls_per_sync: int | None = None,
) -> Estimate:
    """One plan's time, as that timing method would see it."""
    workload, board = case.workload, case.board
    constants = calibration.constants[board.chip.name]
    flow, work, stages = _priced(case, constants)
    terms = _terms(flow, work, stages, constants)
    cycles, ns_per_cycle = sum(terms.values()), 1000 / board.clock_mhz
    predicted_ns = float(timed_ns(cycles * ns_per_cycle, Timer.of(timing, calls_per_sync), constants))
    floor_ns = roofline_ns(workload, board)
    overhead_share = 1 - (cycles - terms.get("launch", 0)) * ns_per_cycle / predicted_ns
    trusted = trust(case, calibration, overhead_share=overhead_share, slack_share=1 - floor_ns / predicted_ns)
    low_ratio, high_ratio = trusted.ratios
    return Estimate(
        predicted_ns=predicted_ns,
        low_ns=max(predicted_ns * low_ratio, floor_ns),
        high_ns=predicted_ns * high_ratio,
        extrapolated=trusted.strength is Strength.WEAK,
        bottleneck=_bottleneck(flow, work, stages, terms),
        utilisation=_peak_math_cycles(workload, board) / cycles,
        terms=terms,
        roofline_ns=floor_ns,
        trust=trusted,
    )


def speedup_range(baseline: Estimate, pick: Estimate, *, extra_ns: float = 0.0) -> tuple[float, float]:
    """A 90% range of the baseline's time over the pick's. `extra_ns` is what the pick's moves add to it."""
    pick_ns = pick.predicted_ns + extra_ns
    spread = math.exp(math.hypot(ratio_width(baseline.trust, pick.trust), MOVE_WIDTH * extra_ns / pick_ns))
    return baseline.predicted_ns / pick_ns / spread, baseline.predicted_ns / pick_ns * spread


def roofline_ns(workload: Workload, board: Board) -> float:
    """What no plan can beat: every core's math at its peak, or one trip for each DRAM tensor at the published rate."""
    tensors = [workload.tensors[name] for name in ("a", "b", "out")]
    dram_cycles = sum(each.bytes for each in tensors if not each.memory.in_l1) / board.dram_bytes_per_cycle
    return max(_peak_math_cycles(workload, board), dram_cycles) * 1000 / board.clock_mhz


def sharing_effects(case: Case, calibration: Calibration) -> dict[str, tuple[float, float]]:
    """For A and B: (DRAM cycles saved, fabric cycles added) by its sharing, against every consumer reading a copy."""
    flow, work, stages = _priced(case, calibration.constants[case.board.chip.name])
    steps = work.out_blocks * work.k_blocks

    def effects(feed: Feed, operand: Operand, cycles: FeedCycles) -> tuple[float, float]:
        copies_saved = (feed.consumers - 1) * (operand.is_broadcast | operand.is_chained)
        return float(copies_saved * steps * cycles.dram), float(steps * cycles.passing_on)

    feeds = {"A": flow.a, "B": flow.b}
    return {name: effects(feeds[name], *priced) for name, priced in _operands(flow, work, stages).items()}


def _priced(case: Case, constants: Constants) -> tuple[Dataflow, Work, Stages]:
    work = work_of(case)
    return case.flow, work, Stages.of(work, constants)


def _operands(flow: Dataflow, work: Work, stages: Stages) -> dict[str, tuple[Operand, FeedCycles]]:
    writing, other = (work.writing, stages.writing), (work.other, stages.other)
    return {"A": writing, "B": other} if flow.a.writes_output else {"A": other, "B": writing}


def _peak_math_cycles(workload: Workload, board: Board) -> float:
    return workload.tile_products * workload.fidelity.tile_product_cycles / board.grid.cores


def _terms(flow: Dataflow, work: Work, stages: Stages, constants: Constants) -> dict[str, float]:
    """The busiest core's time. A wait counts only where it is not hidden behind compute."""
    whole = schedule(work, stages, constants)
    without_writes = schedule(work, stages._replace(write=WriteCycles(0.0, 0.0, 0.0)), constants).total
    computing = _compute_terms(work, stages, constants)
    before = {"launch": constants.launch_cycles, "pipeline fill": whole.fill}
    second_op = second_op_cycles(work, constants)
    reduction = reduction_cycles(work, stages.compute, constants)
    waiting = without_writes - sum(before.values()) - sum(computing.values()) - second_op - reduction
    terms = {
        **before,
        **computing,
        f"waiting for {_slowest_feed(flow, work, stages)[0]}": waiting,
        "reduction": reduction,
        "output write": whole.total - without_writes,
        "second op": second_op,
    }
    stretched = {name: float(cycles * constants.clock_stretch) for name, cycles in terms.items()}
    stretched["math"] = float(computing["math"])
    stretched["clock droop"] = float(computing["math"] * (constants.clock_stretch - 1))
    return {name: cycles for name, cycles in stretched.items() if cycles > whole.total * ROUNDING}


def _compute_terms(work: Work, stages: Stages, constants: Constants) -> dict[str, Floats]:
    compute, out_tiles = stages.compute, work.out_blocks * work.compute.tiles
    products = out_tiles * work.k_blocks * work.k_block_tiles
    busy = work.out_blocks * ((work.k_blocks - 1) * compute.k_block + compute.before_output + compute.beside_output)
    beyond_products = busy - products * compute.product
    activation = min(float(beyond_products), float(out_tiles * work.compute.sfpu_steps * constants.sfpu_step_cycles))
    return {
        "math": products * work.compute.math_cycles,
        "unpack": products * (compute.product - work.compute.math_cycles),
        "pack and reload": beyond_products - activation,
        "activation": activation,
    }


def _slowest_feed(flow: Dataflow, work: Work, stages: Stages) -> tuple[str, float]:
    """What the inputs wait for, and its cycles for a K block."""
    cycles = {name: float(feed.total) for name, (_, feed) in _operands(flow, work, stages).items()}
    name = max(cycles, key=cycles.__getitem__)
    dram = float(stages.writing.dram + stages.other.dram)
    return "DRAM" if dram > MOSTLY * cycles[name] else name, max(cycles[name], dram)


def _bottleneck(flow: Dataflow, work: Work, stages: Stages, terms: Mapping[str, float]) -> str:
    """The busiest engine, named after what it mostly does."""
    computing = {name: terms.get(name, 0) for name in ("math", "unpack", "pack and reload", "activation")}
    source, feed_cycles = _slowest_feed(flow, work, stages)
    busy = {
        max(computing, key=computing.__getitem__): sum(computing.values()),
        source if source == "DRAM" else f"{source} delivery": float(work.out_blocks * work.k_blocks * feed_cycles),
        "output write": float(work.out_blocks * stages.write.total),
        **{name: terms.get(name, 0) for name in ("launch", "reduction", "second op")},
    }
    return max(busy, key=busy.__getitem__)
