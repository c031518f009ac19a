"""Predicted times: quickly for a batch of plans, and itemised for one."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from cost_models.cycles.arithmetic import contending, larger, smaller
from cost_models.cycles.calibration import Calibration
from cost_models.cycles.constants import Constants
from cost_models.cycles.evidence import MOVE_WIDTH, Trust, ratio_width, trust
from cost_models.cycles.pipeline import (
    Schedule,
    Stages,
    Timer,
    device_ns,
    reduction_cycles,
    schedule,
    second_op_cycles,
    time_shares,
    timed_ns,
)
from cost_models.cycles.traffic import OperandTraffic
from cost_models.cycles.transfers import FeedCycles, WriteCycles
from cost_models.cycles.work import Work, work_of
from cost_models.families.common.case import Case
from cost_models.plans.arrays import Figure, Floats, name_of_largest, occurs, select, unboxed
from cost_models.plans.dataflow import Dataflow, Feed
from cost_models.problem.hardware import Board
from cost_models.problem.workload import Workload
from cost_models.vocabulary import Timing

MOSTLY = 0.75  # an engine is named after what it spends this share of its time on
_SOURCES = ("A", "B", "DRAM")  # that the math may wait for
ROUNDING = 1e-12  # a term below this share is what a subtraction left of nothing


@dataclass(frozen=True, kw_only=True)
class Estimate:
    """The predicted time of one plan, or of each row of a table, and where it goes."""

    predicted_ns: Figure  # with the overhead of the timing method
    low_ns: Figure  # nine in ten times on a card should fall within these
    high_ns: Figure
    extrapolated: Figure  # the evidence is weak
    bottleneck: Figure
    utilisation: Figure  # of the whole board's matrix units, at this fidelity
    terms: Mapping[str, Figure]  # cycles that add up to the time on the device
    roofline_ns: Figure
    trust: Trust

    @property
    def evidence(self) -> Figure:
        """The `Strength` of the timings that back the prediction."""
        return self.trust.strength

    @property
    def evidence_reason(self) -> Figure:
        """Why the evidence is not strong."""
        return self.trust.reason

    @property
    def risk(self) -> Figure:
        return self.trust.risk


def kernel_ns(case: Case, calibration: Calibration) -> Floats:
    """Each plan's time on the device."""
    constants = calibration.constants[case.board.chip.name]
    return _above_roofline(device_ns(work_of(case), constants), case, constants)


def _above_roofline(time_ns: Floats, case: Case, constants: Constants) -> Floats:
    """A card that is faster than the average one still cannot beat its roofline."""
    if constants.clock_stretch >= 1:
        return time_ns
    bounded_ns: Floats = larger(time_ns, roofline_ns(case.workload, case.board))
    return bounded_ns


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
    whole = schedule(work, stages, constants)
    ns_per_cycle = 1000 / board.clock_mhz
    on_device_ns = _above_roofline(whole.total * (constants.clock_stretch * ns_per_cycle), case, constants)
    cycles = on_device_ns / ns_per_cycle
    terms = _terms(flow, work, stages, constants, whole, stretch=cycles / whole.total)
    predicted_ns = unboxed(timed_ns(on_device_ns, Timer.of(timing, calls_per_sync), constants))
    floor_ns = roofline_ns(workload, board)
    trusted = trust(case, calibration, time_shares(work, on_device_ns, predicted_ns, constants))
    low_ratio, high_ratio = trusted.ratios
    return Estimate(
        predicted_ns=predicted_ns,
        low_ns=larger(predicted_ns * low_ratio, floor_ns),
        high_ns=predicted_ns * high_ratio,
        extrapolated=trusted.is_weak,
        bottleneck=_bottleneck(flow, work, stages, terms),
        utilisation=unboxed(_peak_math_cycles(workload, board) / cycles),
        terms=terms,
        roofline_ns=floor_ns,
        trust=trusted,
    )


def speedup_range(baseline: Estimate, pick: Estimate, *, extra_ns: Floats = 0.0) -> tuple[Figure, Figure]:
    """A 90% range of the baseline's time over the pick's. `extra_ns` is what the pick's moves add to it."""
    pick_ns = pick.predicted_ns + extra_ns
    of_kernels = ratio_width(baseline.trust, pick.trust, baseline.predicted_ns / pick.predicted_ns)
    spread = math.e ** contending(of_kernels, MOVE_WIDTH * extra_ns / pick_ns)
    return baseline.predicted_ns / pick_ns / spread, baseline.predicted_ns / pick_ns * spread


def roofline_ns(workload: Workload, board: Board) -> Figure:
    """What no plan can beat: every core's math at its peak, or one trip for each DRAM tensor at the published rate."""
    tensors = [workload.tensors[name] for name in ("a", "b", "out")]
    dram_cycles = sum(each.bytes for each in tensors if not each.memory.in_l1) / board.dram_bytes_per_cycle
    return larger(_peak_math_cycles(workload, board), dram_cycles) * 1000 / board.clock_mhz


def sharing_effects(case: Case, calibration: Calibration) -> dict[str, tuple[float, float]]:
    """The DRAM cycles saved and the fabric cycles added by sharing A, and by sharing B.

    Both are against every consumer reading a copy.
    """
    flow, work, stages = _priced(case, calibration.constants[case.board.chip.name])
    steps = work.out_blocks * work.k_blocks

    def effects(feed: Feed, operand: OperandTraffic, cycles: FeedCycles) -> tuple[float, float]:
        copies_saved = (feed.consumers - 1) * (operand.is_broadcast | operand.is_chained)
        return float(copies_saved * steps * cycles.dram), float(steps * cycles.passing_on)

    feeds = {"A": flow.a, "B": flow.b}
    return {name: effects(feeds[name], *priced) for name, priced in _operands(flow, work, stages).items()}


def _priced(case: Case, constants: Constants) -> tuple[Dataflow, Work, Stages]:
    work = work_of(case)
    return case.flow, work, Stages.of(work, constants)


def _operands(flow: Dataflow, work: Work, stages: Stages) -> dict[str, tuple[OperandTraffic, FeedCycles]]:
    writing, other = (work.writing, stages.writing), (work.other, stages.other)
    return {"A": writing, "B": other} if flow.a.writes_output else {"A": other, "B": writing}


def _peak_math_cycles(workload: Workload, board: Board) -> float:
    return workload.tile_products * workload.fidelity.tile_product_cycles / board.grid.cores


def _terms(
    flow: Dataflow, work: Work, stages: Stages, constants: Constants, whole: Schedule, *, stretch: Floats
) -> dict[str, Figure]:
    """The busiest core's time. A wait counts only where it is not hidden behind compute.

    `stretch` is the card's time over the average card's.
    """
    without_writes = schedule(work, stages._replace(write=WriteCycles(0.0, 0.0, 0.0)), constants).total
    computing = _compute_terms(work, stages, constants)
    before = {"launch": constants.launch_cycles, "pipeline fill": whole.fill}
    second_op = second_op_cycles(work, constants)
    reduction = reduction_cycles(work, stages.compute, constants)
    waiting = without_writes - sum(before.values()) - sum(computing.values()) - second_op - reduction
    source, _ = _slowest_feed(flow, work, stages)
    terms = {
        **before,
        **computing,
        **{f"waiting for {name}": select(source == name, waiting, 0.0) for name in _SOURCES},
        "reduction": reduction,
        "output write": whole.total - without_writes,
        "second op": second_op,
    }
    stretched = {name: cycles * stretch for name, cycles in terms.items()}
    stretched["math"] = computing["math"] * smaller(stretch, 1)
    stretched["clock droop"] = computing["math"] * (stretch - 1)
    counted = {name: select(cycles > whole.total * ROUNDING, cycles, 0.0) for name, cycles in stretched.items()}
    return {name: unboxed(cycles) for name, cycles in counted.items() if occurs(cycles)}


def _compute_terms(work: Work, stages: Stages, constants: Constants) -> dict[str, Floats]:
    compute = stages.compute
    out_tiles = work.out_blocks * work.compute.tiles
    products = work.tile_products
    busy = work.out_blocks * ((work.k_blocks - 1) * compute.k_block + compute.before_output + compute.beside_output)
    beyond_products = busy - products * compute.product
    activation = smaller(beyond_products, out_tiles * work.compute.sfpu_steps * constants.sfpu_step_cycles)
    return {
        "math": products * work.compute.math_cycles,
        "unpack": products * (compute.product - work.compute.math_cycles),
        "pack and reload": beyond_products - activation,
        "activation": activation,
    }


def _slowest_feed(flow: Dataflow, work: Work, stages: Stages) -> tuple[Figure, Floats]:
    """Which of the sources the math waits for, and its cycles for a K block."""
    a, b = (_operands(flow, work, stages)[name][1].total for name in "AB")
    dram = stages.writing.dram + stages.other.dram
    return name_of_largest(zip(_SOURCES, (a, b, dram / MOSTLY), strict=True)), larger(larger(a, b), dram)


def _bottleneck(flow: Dataflow, work: Work, stages: Stages, terms: Mapping[str, Floats]) -> Figure:
    """The busiest engine, named after what it mostly does."""
    computing = {name: terms.get(name, 0.0) for name in ("math", "unpack", "pack and reload", "activation")}
    task = name_of_largest(computing.items())
    source, feed_cycles = _slowest_feed(flow, work, stages)
    delivery = work.out_blocks * work.k_blocks * feed_cycles
    busy = {
        **{name: select(task == name, sum(computing.values()), 0.0) for name in computing},
        **{name if name == "DRAM" else f"{name} delivery": select(source == name, delivery, 0.0) for name in _SOURCES},
        "output write": work.out_blocks * stages.write.total,
        **{name: terms.get(name, 0.0) for name in ("launch", "reduction", "second op")},
    }
    return name_of_largest(busy.items())
