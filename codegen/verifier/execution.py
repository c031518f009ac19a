"""Run every stage of every site on counters, to show that buffers and semaphores balance and nothing deadlocks.

One schedule is enough. Each buffer has one producer and one consumer, and semaphores are shown to be free of races,
so no step can disable another: if one order of the steps ends, all orders do. The order run here moves all stages
through the loops together. A turn of a loop that leaves every counter as it found it can be repeated at will, so the
work does not grow with K or with the number of blocks.
"""

from collections import deque
from collections.abc import Iterator

from codegen.ir.program import Program
from codegen.ir.steps import Dst, Prepare, PreparePacker, Repeat, Step, Steps, When
from codegen.verifier.errors import ProgramError, require
from codegen.verifier.machine import Machine, Thread


def check_execution(program: Program) -> None:
    _run_program(Machine(program, {}))
    if program.is_beside_banks and program.owners:  # at launch, a working core may turn out to be an owner too
        _run_program(Machine(program, {program.owners[0].core: program.sites[0].core}))


def _run_program(machine: Machine) -> None:
    program = machine.program
    _run(machine, "start")
    _run_out_block(machine)
    steady = machine.counters()
    for needs_new_a in (False, True) if program.tiling.a_uses > 1 else (True,):
        machine.needs_new_a = needs_new_a
        _run_out_block(machine)
        require(machine.counters() == steady, "an out block leaves the buffers or semaphores changed")
    _run(machine, "finish")
    _check_balanced(machine, "the program", held=())
    for thread in machine.threads:
        require(not thread.unacknowledged, f"{thread} ends with writes or signals in flight")


def _run_out_block(machine: Machine) -> None:
    program, tiling = machine.program, machine.program.tiling
    machine.k_block = 0
    if tiling.k_blocks > 1:
        _run(machine, "first_k")
    for machine.k_block in _middle_k_blocks(program):
        before = machine.counters()
        _run(machine, "middle_k")
        require(machine.counters() == before, "a K block leaves the buffers or semaphores unbalanced")
    machine.k_block = tiling.k_blocks - 1
    _run(machine, "last_k")
    _run(machine, "after_k")
    for site in program.sites:
        core = machine.cores[site.core]
        written, core.subblocks_written = core.subblocks_written, 0
        verb = "writes" if site.finishes else "passes on"
        require(written == tiling.subblocks, f"{site.core} {verb} {written} of {tiling.subblocks} subblocks")
    _check_balanced(machine, "an out block", held=tuple(program.shards.keys() - {"out"}))


def _middle_k_blocks(program: Program) -> list[int]:
    """One stands for all. Where owners take turns, so does the first change of owner, and a turn of each kernel."""
    middle, first = range(1, program.tiling.k_blocks - 1), program.sites[0]
    if not first.stages[0].takes_turns:
        return list(middle[:1])
    a = program.tensor("a")
    kernels = {site.core: site.stages[0] for site in program.all_sites}
    starts = [-(-column // program.tiling.block_depth) for column in range(0, a.columns, int(a.layout.width))]
    turns = [k_block for k_block in (1, *starts) if k_block in middle]
    return sorted({*turns[:2], *{kernels[program.owner(first, k_block)]: k_block for k_block in turns}.values()})


def _check_balanced(machine: Machine, what: str, *, held: tuple[str, ...]) -> None:
    for core in machine.cores.values():
        left = [name for name, fifo in core.fifos.items() if fifo.requested or (fifo.filled and name not in held)]
        left += [name for name, semaphore in core.semaphores.items() if semaphore.value]
        require(not left, f"{core.site.core} ends {what} with {left} unbalanced")


def _run(machine: Machine, part: str) -> None:
    """Take every thread through that part of its stage."""
    waiting = [(thread, deque(_scaled(thread, getattr(thread.stage, part), 1))) for thread in machine.threads]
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


def _scaled(thread: Thread, steps: Steps, times: int) -> Iterator[tuple[Step, int]]:
    """A loop as one turn with all counts multiplied. If it can run, so can the real turns, which lie within it."""
    for step in steps:
        if isinstance(step, Repeat):
            yield from _scaled(thread, step.body, times * step.count)
        elif isinstance(step, When):
            yield from _scaled(thread, step.body if thread.meets(step.condition) else (), times)
        elif not isinstance(step, Dst | Prepare | PreparePacker):
            yield step, times
