"""Predicted times of attention, itemised and with their ranges."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace

from cost_models.attention.call import Attention
from cost_models.attention.case import AttentionCase
from cost_models.attention.constants import AttentionConstants
from cost_models.attention.cycles import StepCycles, device_cycles, mask_scaling_ns
from cost_models.attention.decode import DecodeAttention, decode_terms, decode_work
from cost_models.attention.evidence import doubts_of, traits_of, unlike_timings
from cost_models.attention.fitted import FITTED
from cost_models.attention.plans import AttentionPlans
from cost_models.attention.work import work_of
from cost_models.cycles import Estimate
from cost_models.cycles.calibration import SHIPPED, Calibration
from cost_models.cycles.constants import Constants
from cost_models.cycles.evidence import Doubt, Trust
from cost_models.cycles.pipeline import Timer, timed_ns
from cost_models.plans.arrays import Floats
from cost_models.problem.hardware import Board
from cost_models.vocabulary import TILE_SIDE, Timing

ON_DEVICE = Timer.of(Timing.DEVICE_KERNEL, None)


def host_timed_ns(kernel_ns: Floats, timer: Timer, constants: AttentionConstants, host: Constants) -> Floats:
    """What a timing method sees of a kernel. Attention takes the host longer to dispatch than a matmul does."""
    return timed_ns(kernel_ns, timer, replace(host, dispatch_ns=constants.dispatch_ns))


def estimate_attention(case: AttentionCase, calibration: Calibration = SHIPPED, timer: Timer = ON_DEVICE) -> Estimate:
    """The time of one plan. `calibration` supplies the host's overheads, and nothing else."""
    call = case.workload
    board = case.board
    work = work_of(case)
    constants = FITTED.constants[board.chip.name]
    steps = work.early_steps + work.late_steps
    step = StepCycles.of(work.step, constants)
    busy = {
        "launch": constants.launch_cycles,
        "math": steps * step.math,
        "softmax": steps * step.softmax,
        "between chunks": steps * step.bookkeeping,
    }
    terms = busy | {"waiting for inputs": device_cycles(work, constants) - sum(busy.values())}
    if timer.on_host and call.mask_dtype:
        terms["scaling the mask"] = mask_scaling_ns(work, constants) / work.rates.ns_per_cycle
    math_cycles = call.math_cycles / board.grid.cores
    dram_bytes = call.least_dram_bytes
    doubts = doubts_of(case, FITTED.backing[Attention.OP])
    return _estimate(Attention.OP, case.plans, terms, math_cycles, dram_bytes, doubts, board, calibration, timer)


def estimate_decode(
    call: DecodeAttention, board: Board, calibration: Calibration = SHIPPED, timer: Timer = ON_DEVICE
) -> Estimate:
    """The time of decode attention at the call's length of context."""
    work = decode_work(call, board)
    terms = decode_terms(work, FITTED.constants[board.chip.name])
    math_cycles = float(work.products * work.product_cycles * work.cores) / board.grid.cores
    backing = FITTED.backing[DecodeAttention.OP]
    doubts = unlike_timings("decode attention", traits_of(call, board), {"head_dim": call.head_dim}, backing)
    plans = AttentionPlans(grid_x=int(work.cores), grid_y=1, q_chunk=TILE_SIDE, k_chunk=call.k_chunk)
    return _estimate(DecodeAttention.OP, plans, terms, math_cycles, work.dram_bytes, doubts, board, calibration, timer)


def _estimate(
    op: str,
    plans: AttentionPlans,
    terms: Mapping[str, Floats],
    math_cycles: float,
    dram_bytes: Floats,
    doubts: Iterable[Doubt],
    board: Board,
    calibration: Calibration,
    timer: Timer,
) -> Estimate:
    cycles = {name: float(each) for name, each in terms.items() if each > 0}
    ns_per_cycle, chip = 1000 / board.clock_mhz, board.chip.name
    kernel_ns = sum(cycles.values()) * ns_per_cycle
    predicted_ns = float(host_timed_ns(kernel_ns, timer, FITTED.constants[chip], calibration.constants[chip]))
    roofline_ns = max(math_cycles, float(dram_bytes) / board.dram_bytes_per_cycle) * ns_per_cycle
    trust = Trust(
        plans=plans,
        below=-math.log(FITTED.evidence[op].low_ratio),
        above=math.log(FITTED.evidence[op].high_ratio),
        doubts=tuple(doubts),
        overhead_share=1 - (kernel_ns - cycles["launch"] * ns_per_cycle) / predicted_ns,
    )
    low_ratio, high_ratio = trust.ratios
    return Estimate(
        predicted_ns=predicted_ns,
        low_ns=max(predicted_ns * low_ratio, min(roofline_ns, predicted_ns)),
        high_ns=predicted_ns * high_ratio,
        extrapolated=trust.is_weak,
        bottleneck=max(cycles, key=cycles.__getitem__),
        utilisation=math_cycles * ns_per_cycle / kernel_ns,
        terms=cycles,
        roofline_ns=roofline_ns,
        trust=trust,
    )
