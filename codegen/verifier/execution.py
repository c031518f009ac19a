"""Run every stage of every site on counters, to show that buffers and semaphores balance and nothing deadlocks.

One schedule is enough. Each buffer has one producer and one consumer, and semaphores are shown to be free of races,
so no step can disable another: if one order of the steps ends, all orders do. The order run here moves all stages
through the loops together. A turn of a loop that leaves every counter as it found it can be repeated at will, so the
work does not grow with K or with the number of blocks.
"""

from collections import deque
from collections.abc import Iterator
from functools import cache

from codegen.ir.program import Program
from codegen.ir.steps import Dst, Prepare, PreparePacker, Repeat, Step, Steps
from codegen.verifier.errors import ProgramError, require
from codegen.verifier.machine import Machine, Thread


def check_execution(program: Program) -> None:
    machine = Machine(program)
    _run(machine, "start")
    _run_out_block(machine)
    steady = machine.counters()
    _run_out_block(machine)
    require(machine.counters() == steady, "an out block leaves the buffers or semaphores changed")
    _run(machine, "finish")
    for thread in machine.threads:
        require(not thread.unacknowledged, f"{thread} ends with writes or signals in flight")


def _run_out_block(machine: Machine) -> None:
    tiling = machine.program.tiling
    if tiling.k_blocks > 1:
        _run(machine, "first_k")
    if tiling.k_blocks > 2:
        before = machine.counters()
        _run(machine, "middle_k")
        require(machine.counters() == before, "a K block leaves the buffers or semaphores unbalanced")
    _run(machine, "last_k")
    _run(machine, "after_k")
    for core in machine.cores.values():
        written, core.subblocks_written = core.subblocks_written, 0
        require(written == tiling.subblocks, f"{core.site.core} writes {written} of {tiling.subblocks} subblocks")
        left = [name for name, fifo in core.fifos.items() if fifo.filled]
        left += [name for name, semaphore in core.semaphores.items() if semaphore.value]
        require(not left, f"{core.site.core} ends an out block with {left} unbalanced")


def _run(machine: Machine, part: str) -> None:
    """Take every thread through that part of its stage."""
    steps_of = cache(lambda stage: list(_scaled(getattr(stage, part), 1)))
    waiting = [(thread, deque(steps_of(thread.stage))) for thread in machine.threads]
    while waiting := [(thread, steps) for thread, steps in waiting if steps]:
        # Chains run both ways, so sweep both ways.
        waiting.reverse()
        if not sum(_advance(thread, steps) for thread, steps in waiting):
            stuck = "; ".join(f"{thread} at {steps[0][0]}" for thread, steps in waiting[:4])
            raise ProgramError(f"deadlock in {part}: {stuck}")


def _advance(thread: Thread, steps: deque[tuple[Step, int]]) -> bool:
    count = len(steps)
    while steps and thread.take(*steps[0]):
        steps.popleft()
    return len(steps) < count


def _scaled(steps: Steps, times: int) -> Iterator[tuple[Step, int]]:
    """A loop as one turn with all counts multiplied. If it can run, so can the real turns, which lie within it."""
    for step in steps:
        if isinstance(step, Repeat):
            yield from _scaled(step.body, times * step.count)
        elif not isinstance(step, Dst | Prepare | PreparePacker):
            yield step, times
