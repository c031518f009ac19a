"""How the engines' blocks overlap in a whole kernel, and what a timer on the host adds."""

from typing import NamedTuple, Self

import numpy as np

from cost_models.cycles.arithmetic import contending, occurs
from cost_models.cycles.constants import Constants
from cost_models.cycles.engines import ComputeCycles, compute_cycles
from cost_models.cycles.passes import Pass, pass_cycles
from cost_models.cycles.transfers import (
    FeedCycles,
    WriteCycles,
    feed_cycles,
    handshake_cycles,
    served_cycles,
    write_cycles,
)
from cost_models.cycles.work import Work
from cost_models.plans.arrays import Bools, Floats
from cost_models.vocabulary import Timing


class Stages(NamedTuple):
    """The engines' times for one block."""

    compute: ComputeCycles
    writing: FeedCycles  # the operand whose engine also writes the output
    other: FeedCycles
    write: WriteCycles

    @classmethod
    def of(cls, work: Work, constants: Constants) -> Self:
        writing, other = served_cycles(work, work.writing, constants), served_cycles(work, work.other, constants)
        return cls(
            compute_cycles(work, constants),
            feed_cycles(work, work.writing, writing, other, constants),
            feed_cycles(work, work.other, other, writing, constants),
            write_cycles(work, constants),
        )


class Schedule(NamedTuple):
    """Cycles at the sustained clock."""

    total: Floats
    fill: Floats  # the part before the last core has started


class Timer(NamedTuple):
    """A way to time a kernel. With no count of calls for each wait, the loop is taken to be long and well fed."""

    on_host: Bools
    dispatches: Bools  # every call goes through Python, rather than being replayed from a trace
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
    has_second, after_second = k_blocks > 1, np.maximum(k_blocks - 2, 0)
    stall = (
        constants.double_buffer_stall_share / np.maximum(work.buffer_depth - 1, 1) ** 2
        + constants.ragged_stall_share * work.raggedness
    )
    unbuffered = work.buffer_depth == 1
    dram = writing.dram + other.dram
    feed = np.maximum(_overlapped(writing.total, other.total, stall, serial=work.one_reader), dram)
    step = _overlapped(feed, compute.k_block, stall, serial=unbuffered)
    steps = (k_blocks - 1) * step
    last = contending(compute.before_output, _bias_cycles(work, constants)) + compute.beside_output
    writes_and_reads = np.sqrt(contending(np.square(k_blocks * feed), np.square(write.total)))
    busiest = np.maximum(writes_and_reads, k_blocks * dram + write.dram)

    busiest = np.maximum(
        busiest,
        k_blocks * writing.total
        + (1 - work.one_reader) * write.total * np.where(work.output.is_deferred, constants.deferred_engine_share, 1),
    )
    tail = constants.last_subblock_share * np.minimum(write.total, compute.beside_output) / work.compute.handovers
    exposed_write = np.maximum(write.total - compute.beside_output, 0) + tail
    first = feed + steps + last + exposed_write - _early_write(work, stages, exposed_write, constants)

    stalling_share = (1 - work.one_reader) * (1 - work.output.is_deferred * (1 - constants.deferred_write_share))
    second_step = has_second * _overlapped(writing.total, compute.k_block, stall, serial=unbuffered)
    stalled = (
        np.maximum(write.total * stalling_share - compute.beside_output, 0)
        + (1 - work.output.is_deferred) * (1 - work.one_reader) * tail
    )
    later = writing.total + second_step + after_second * step + last + stalled
    later = np.maximum(np.maximum(later, busiest), work.other.single_buffered * (other.total + steps + last))

    lag = np.maximum(writing.chain_lag, other.chain_lag)
    lag = lag + constants.straggler_share * np.minimum(feed, compute.k_block)
    first = np.maximum(first, busiest)
    blocks = first + (work.out_blocks - 1) * later + work.full_block_excess * np.maximum(first - later, 0)
    around = constants.launch_cycles + write.gathering + second_op_cycles(work, constants)
    return Schedule(total=around + lag + blocks, fill=feed + lag)


def _overlapped(first: Floats, second: Floats, stall_share: Floats, *, serial: Bools) -> Floats:
    """Two stages side by side. The closer their lengths, the more often jitter makes one wait for the other."""
    longer, shorter = np.maximum(first, second), np.minimum(first, second)
    cycles: Floats = longer + shorter * np.maximum(stall_share * shorter / (longer + 1), serial)
    return cycles


def _bias_cycles(work: Work, constants: Constants) -> Floats:
    """The bias follows the last K block of B, while that block is multiplied."""
    return np.where(work.fuses_bias, constants.read_latency_cycles + handshake_cycles(work.writing, constants), 0.0)


def _early_write(work: Work, stages: Stages, exposed_write: Floats, constants: Constants) -> Floats:
    """Cores that read for themselves are served unevenly, and the first write while the last still read."""
    unshared = 1 - work.other.is_broadcast - work.other.is_chained
    ahead = (np.minimum(work.k_blocks, 2) * unshared) * np.maximum(stages.other.total - stages.writing.total, 0)
    cycles: Floats = constants.early_write_share * ahead * exposed_write / contending(ahead, exposed_write + 1)
    return cycles


def second_op_cycles(work: Work, constants: Constants) -> Floats:
    return sum(pass_cycles(op, constants).total for op in work.second_ops if occurs(op.runs))


def device_ns(work: Work | Pass, constants: Constants) -> Floats:
    if isinstance(work, Pass):
        cycles = pass_cycles(work, constants).total
    else:
        cycles = schedule(work, Stages.of(work, constants), constants).total
    return cycles * (constants.clock_stretch * 1000 / work.machine.clock_mhz)


def timed_ns(kernel_ns: Floats, timer: Timer, constants: Constants) -> Floats:
    """After the first call of a loop, dispatch overlaps with the device, and the slower sets the pace."""
    queued = kernel_ns + timer.on_host * constants.op_gap_ns
    starved = np.maximum(constants.dispatch_ns - queued, 0)
    dispatch = timer.syncs_per_call * constants.dispatch_ns + (1 - timer.syncs_per_call) * starved
    nanoseconds: Floats = queued + timer.syncs_per_call * constants.sync_ns + timer.dispatches * dispatch
    return nanoseconds
