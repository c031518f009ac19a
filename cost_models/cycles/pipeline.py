"""How the engines' blocks overlap in a whole kernel, and what a timer on the host adds."""

from typing import NamedTuple, Self

from cost_models.cycles.arithmetic import Sum, contending, larger, smaller, taking_turns
from cost_models.cycles.collectives import Exchange, exchange_ns
from cost_models.cycles.constants import Constants
from cost_models.cycles.engines import ComputeCycles, compute_cycles
from cost_models.cycles.passes import Pass, pass_cycles
from cost_models.cycles.transfers import (
    FeedCycles,
    WriteCycles,
    feed_cycles,
    handshake_cycles,
    passing_cycles,
    write_cycles,
)
from cost_models.cycles.work import Work
from cost_models.plans.arrays import Bools, Floats, occurs, select
from cost_models.vocabulary import Timing


class Stages(NamedTuple):
    """The engines' times for one block."""

    compute: ComputeCycles
    writing: FeedCycles  # the operand whose engine also writes the output
    other: FeedCycles
    write: WriteCycles

    @classmethod
    def of(cls, work: Work, constants: Constants) -> Self:
        return cls(
            compute_cycles(work, constants),
            feed_cycles(work, work.writing, constants),
            feed_cycles(work, work.other, constants),
            write_cycles(work, constants),
        )


class Schedule(NamedTuple):
    """A whole kernel's cycles on the average card."""

    total: Floats
    fill: Floats  # the part before the last core has started


class Timer(NamedTuple):
    """A way to time a kernel. With no count of calls for each wait, the loop is taken to be long and well fed."""

    on_host: Bools
    dispatches: Bools  # every call goes through Python, rather than running inside a trace
    syncs_per_call: Floats

    @classmethod
    def of(cls, timing: Timing, calls_per_sync: int | None) -> Self:
        on_host = timing is not Timing.DEVICE_KERNEL
        counted = on_host and calls_per_sync is not None
        return cls(on_host, counted and timing is Timing.HOST, counted / (calls_per_sync or 1))


def schedule(work: Work, stages: Stages, constants: Constants) -> Schedule:
    """K blocks stream through the circular buffers at the pace of the slowest stage, and out blocks follow in turn.

    Between two out blocks the engine that writes can fetch nothing, while the other fills its buffer.
    """
    compute, writing, other, write = stages
    k_blocks = work.k_blocks
    stall = constants.double_buffer_stall_share / larger(work.buffer_depth - 1, 1) ** 2
    unbuffered = work.buffer_depth == 1
    dram = writing.dram + other.dram
    feed = larger(_overlapped(writing.total, other.total, stall, serial=work.one_reader), dram)
    step = _overlapped(feed, compute.k_block, stall, serial=unbuffered)
    if occurs(work.full_block_excess):
        step = step + _short_block_wait(work, stages)
    last = _before_output(work, compute, constants) + compute.beside_output
    streaming = (k_blocks - 1) * step + last
    writes_and_reads = taking_turns(k_blocks * feed, write.total)
    busiest = larger(writes_and_reads, k_blocks * dram + write.dram)

    # Writing overlaps the last K block, but only from its first subblock on, and the last subblock is written after it
    tail = smaller(write.total, compute.beside_output) * (constants.last_subblock_share / work.compute.handovers)
    exposed_write = larger(write.total - compute.beside_output, 0) + tail
    blocks = larger(feed + streaming + exposed_write - _early_write(work, stages, exposed_write, constants), busiest)
    if occurs(work.out_blocks > 1):
        stalled = _write_stall(work, stages, tail, constants)
        gained = (k_blocks > 1) * (step - _overlapped(writing.total, compute.k_block, stall, serial=unbuffered))
        stalled = stalled + constants.write_read_contention_share * smaller(write.total, k_blocks * other.total)
        later = larger(writing.total + streaming - gained + stalled, busiest)
        if occurs(work.other.single_buffered):
            later = larger(later, work.other.single_buffered * (other.total + streaming))
        if occurs(work.full_block_excess):
            blocks = blocks + work.full_block_excess * larger(blocks - later, 0)
        for operand, cycles in ((work.writing, writing), (work.other, other)):
            if occurs(operand.is_held):
                fetching = work.out_blocks * (1 - operand.kept_share) * k_blocks
                blocks = blocks + fetching * larger(cycles.unheld - step, 0)
        blocks = blocks + (work.out_blocks - 1) * later
    lag = constants.straggler_share * smaller(feed, compute.k_block)
    if occurs(work.writing.is_chained) or occurs(work.other.is_chained):
        lag = lag + larger(writing.chain_lag, other.chain_lag)
    around = constants.launch_cycles + write.gathering + second_op_cycles(work, constants)
    return Schedule(total=around + reduction_cycles(work, compute, constants) + lag + blocks, fill=feed + lag)


def _write_stall(work: Work, stages: Stages, tail: Floats, constants: Constants) -> Sum:
    """Cycles for which writing one out block holds up the next.

    `minimal` defers the write into the next block's K loop, but a core relays nothing while it writes, and only the K
    block in its buffer hides that. A chain's head does not defer: it writes, and then reads while the chain waits.
    """
    compute, write, is_deferred = stages.compute, stages.write, work.output.is_deferred
    prompt = (1 - work.one_reader) * (larger(write.total - compute.beside_output, 0) + tail)
    if not occurs(is_deferred):
        return prompt
    in_chain = larger(constants.deferred_stall_share * write.total - compute.k_block, 0)
    deferred = larger(in_chain + constants.head_write_share * write.at_head - compute.beside_output, 0)
    return select(is_deferred, deferred, prompt)


def _short_block_wait(work: Work, stages: Stages) -> Floats:
    """What a short last out block adds to the average K block. It multiplies less, yet needs all of one operand."""
    wait: Floats = 0.0
    for operand, own, rival in (
        (work.writing, stages.writing, stages.other),
        (work.other, stages.other, stages.writing),
    ):
        step_share, tile_share = operand.last_block
        if occurs(step_share > tile_share):
            shrinking = larger(own.total, stages.compute.k_block)
            in_turn = (1 - tile_share) * shrinking + step_share * rival.total
            wait = larger(wait, in_turn - larger(shrinking, rival.total))
    return wait


def reduction_cycles(work: Work, compute: ComputeCycles, constants: Constants) -> Sum:
    """Subblocks follow one another along the chain of slices, so each further slice delays the end by one."""
    if not occurs(work.k_splits > 1):
        return 0.0
    return (work.k_splits - 1) * (passing_cycles(work, constants) + compute.beside_output / work.compute.handovers)


def _overlapped(first: Floats, second: Floats, stall_share: Floats, *, serial: Bools) -> Floats:
    """Two stages side by side. The closer their lengths, the more often jitter makes one wait for the other."""
    longer, shorter = larger(first, second), smaller(first, second)
    lost_share = stall_share * shorter / (longer + 1)
    cycles: Floats = longer + shorter * (larger(lost_share, serial) if occurs(serial) else lost_share)
    return cycles


def _before_output(work: Work, compute: ComputeCycles, constants: Constants) -> Floats:
    """The bias follows the last K block of B, while that block is multiplied."""
    if not occurs(work.fuses_bias):
        return compute.before_output
    bias = select(work.fuses_bias, constants.read_latency_cycles + handshake_cycles(work.writing, constants), 0.0)
    return contending(compute.before_output, bias)


def _early_write(work: Work, stages: Stages, exposed_write: Floats, constants: Constants) -> Floats:
    """The part of the last write that the first cores get done while the last still work.

    Cores that read for themselves are served unevenly, and the start of a chain runs ahead of its end.
    """
    lead = larger(stages.writing.chain_lag, stages.other.chain_lag)
    if occurs(unshared := 1 - work.other.is_broadcast - work.other.is_chained):
        lead = lead + (smaller(work.k_blocks, 2) * unshared) * larger(stages.other.total - stages.writing.total, 0)
    if not occurs(lead):
        return 0.0
    cycles: Floats = constants.early_write_share * lead * exposed_write / contending(lead, exposed_write + 1)
    return cycles


def second_op_cycles(work: Work, constants: Constants) -> Floats:
    return sum(pass_cycles(op, constants).total for op in work.second_ops if occurs(op.runs))


def device_ns(work: Work | Pass | Exchange, constants: Constants) -> Floats:
    if isinstance(work, Exchange):
        return exchange_ns(work, constants)
    if isinstance(work, Pass):
        cycles = pass_cycles(work, constants).total
    else:
        cycles = schedule(work, Stages.of(work, constants), constants).total
    return cycles * (constants.clock_stretch * 1000 / work.machine.clock_mhz)


class TimeShares(NamedTuple):
    """The parts of a predicted time that are hard to predict. The rest is math at its peak rate."""

    overhead: Floats  # the launch and the host's work
    stalls: Floats  # all else that keeps the matrix unit from its peak


def time_shares(work: Work, kernel_ns: Floats, predicted_ns: Floats, constants: Constants) -> TimeShares:
    ns_per_cycle = constants.clock_stretch * 1000 / work.machine.clock_mhz
    running_ns = kernel_ns - constants.launch_cycles * ns_per_cycle
    math_ns = work.tile_products * work.compute.math_cycles * ns_per_cycle
    return TimeShares(overhead=1 - running_ns / predicted_ns, stalls=(running_ns - math_ns) / predicted_ns)


def timed_ns(kernel_ns: Floats, timer: Timer, constants: Constants) -> Floats:
    """After the first call of a loop, dispatch overlaps with the device, and the slower sets the pace."""
    queued = kernel_ns + timer.on_host * constants.op_gap_ns
    starved = larger(constants.dispatch_ns - queued, 0)
    dispatch = timer.syncs_per_call * constants.dispatch_ns + (1 - timer.syncs_per_call) * starved
    nanoseconds: Floats = queued + timer.syncs_per_call * constants.sync_ns + timer.dispatches * dispatch
    return nanoseconds
