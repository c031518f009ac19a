"""What each step needs, and what it does to the counters of a core's buffers and semaphores.

Races are found by causality, not by luck of the schedule. An event is one bit, and a thread's `past` holds those
that must have happened before its next step: its own, and those behind each signal that it has waited for.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from typing import Any

from codegen.ir import steps
from codegen.ir.program import Program, Site, Stage
from codegen.ir.steps import Math
from codegen.lowering.movement import semaphores
from codegen.verifier.errors import ProgramError


@dataclass(slots=True)
class Fifo:
    capacity: int
    filled: int = 0
    reserved: int = 0
    awaited: int = 0
    reserving: int = 0  # the event that opened the slot at the back
    loading: int = 0  # the event that filled it


@dataclass(slots=True)
class Semaphore:
    value: int = 0
    past: int = 0  # of the signals so far
    resetting: int = 0


class CoreState:
    def __init__(self, program: Program, site: Site) -> None:
        self.site = site
        self.fifos = {buffer.name: Fifo(buffer.tiles) for buffer in program.buffers}
        self.semaphores = {name: Semaphore() for name in program.semaphores}
        self.subblocks_written = 0


class Machine:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.cores = {site.core: CoreState(program, site) for site in program.sites}
        self.threads = [Thread(self, core, stage) for core in self.cores.values() for stage in core.site.stages]
        self.events = (1 << bit for bit in count())
        self.overlaid = {buffer.name: buffer.shares for buffer in program.buffers if buffer.shares}
        tiling, a = program.tiling, "a_transposed" if program.workload.transpose_a else "a"
        # Tiles that must be awaited, as (buffer, for the whole loop, for each turn of it).
        sums = ("partials", 0, tiling.subblock_tiles)
        self.inputs = {
            Math.MULTIPLY: ((a, tiling.tiles_of("a"), 0), ("b", tiling.tiles_of("b"), 0)),
            Math.RELOAD: (sums,),
            Math.ADD_BIAS: (sums, ("bias", tiling.tiles_of("bias"), 0)),
            Math.TRANSPOSE: (("a", tiling.tiles_of("a"), 0),),
            Math.ACTIVATE: (),
        }

    def counters(self) -> list[object]:
        cores = self.cores.values()
        fifos = [(fifo.filled, fifo.reserved, fifo.awaited) for core in cores for fifo in core.fifos.values()]
        return [fifos, [semaphore.value for core in cores for semaphore in core.semaphores.values()]]


class Thread:
    """A stage on a core. Each method takes one kind of step `times` over, and returns False if it must wait."""

    def __init__(self, machine: Machine, core: CoreState, stage: Stage) -> None:
        self.machine, self.core, self.stage, self.fifos = machine, core, stage, core.fifos
        self.past = 0
        self.in_flight = 0  # sends and writes that may still read this core's L1
        self.unacknowledged = False

    def __str__(self) -> str:
        return f"{self.stage.name} on {tuple(self.core.site.core)}"

    def take(self, step: steps.Step, times: int) -> bool:
        try:
            return _METHODS[type(step)](self, step, times) is not False
        except ProgramError as error:
            raise ProgramError(f"{self}: {step} {error}") from None

    def reserve(self, step: steps.Reserve, times: int) -> bool:
        fifo, tiles = self.fifos[step.buffer], step.tiles * times
        if fifo.capacity - fifo.filled < tiles:
            return False
        fifo.reserved = max(fifo.reserved, tiles)
        if step.buffer == self.stage.operand:
            fifo.reserving = self._event()
        return True

    def push(self, step: steps.Push, times: int) -> None:
        fifo, tiles = self.fifos[step.buffer], step.tiles * times
        if fifo.reserved < tiles:
            raise ProgramError("hands over tiles that were not reserved")
        if self.stage.operand and (not fifo.loading & self.past or self.in_flight):
            raise ProgramError("hands over a block that may not have landed, or is still being sent")
        fifo.filled, fifo.reserved, fifo.reserving, fifo.loading = fifo.filled + tiles, fifo.reserved - tiles, 0, 0

    def wait(self, step: steps.Wait, times: int) -> bool:
        fifo, tiles = self.fifos[step.buffer], step.tiles * times
        if fifo.filled < tiles:
            return False
        fifo.awaited = max(fifo.awaited, tiles)
        return True

    def pop(self, step: steps.Pop, times: int) -> None:
        fifo, tiles = self.fifos[step.buffer], step.tiles * times
        if fifo.awaited < tiles or self.in_flight:
            raise ProgramError("frees tiles that were not awaited, or are still being written")
        fifo.filled, fifo.awaited = fifo.filled - tiles, fifo.awaited - tiles

    def read(self, step: steps.Read, times: int) -> None:
        self._load(self.fifos[step.tensor], step.tensor, self._event())

    def send(self, step: steps.Send, times: int) -> None:
        if not self.fifos[step.operand].loading & self.past:
            raise ProgramError("sends a block that may not have landed")
        event = self._start_transfer()
        for receiver in self._downstream(step.operand):
            fifo = receiver.fifos[step.operand]
            if not fifo.reserving & self.past:
                raise ProgramError(f"may overwrite a slot that {tuple(receiver.site.core)} has not freed")
            self._load(fifo, step.operand, event)

    def write(self, step: steps.Write, times: int) -> None:
        if self.fifos["out"].awaited < self.machine.program.tiling.subblock_tiles * times:
            raise ProgramError("stores tiles that were not awaited")
        self._start_transfer()
        self.core.subblocks_written += times

    def flush(self, step: steps.Flush | steps.Drain, times: int) -> None:
        self.past, self.in_flight = self.past | self.in_flight, 0
        self.unacknowledged &= isinstance(step, steps.Flush)

    def signal_ready(self, step: steps.SignalReady, times: int) -> None:
        upstream = self.core.site.links[step.operand].upstream
        if upstream is None:
            raise ProgramError("has no core to signal")
        self._signal([self.machine.cores[upstream]], semaphores(step.operand)[0], times)

    def signal_valid(self, step: steps.SignalValid, times: int) -> None:
        self._signal(self._downstream(step.operand), semaphores(step.operand)[1], times)

    def await_value(self, step: steps.Await, times: int) -> bool:
        semaphore = self.core.semaphores[step.semaphore]
        if semaphore.value != step.value:
            return False
        self.past |= semaphore.past
        return True

    def reset(self, step: steps.Reset, times: int) -> None:
        semaphore = self.core.semaphores[step.semaphore]
        if semaphore.past & ~self.past:
            raise ProgramError("may erase a signal that was not waited for")
        semaphore.value, semaphore.resetting = 0, self._event()

    def work(self, step: Math, times: int) -> None:
        for buffer, for_loop, for_turn in self.machine.inputs[step]:
            if self.fifos[buffer].awaited < for_loop + for_turn * times:
                raise ProgramError(f"reads tiles of {buffer} that were not awaited")

    def pack(self, step: steps.Pack, times: int) -> None:
        if self.fifos[step.buffer].reserved < step.tiles * times:
            raise ProgramError("stores tiles that were not reserved")
        beneath = self.machine.overlaid.get(step.buffer)
        if beneath and self.fifos[beneath].reserved < self.fifos[beneath].capacity:
            raise ProgramError(f"may overwrite tiles of {beneath} that are still to be written")

    def _event(self) -> int:
        event = next(self.machine.events)
        self.past |= event
        return event

    def _start_transfer(self) -> int:
        """An event that no signal can vouch for until it has been flushed."""
        event = next(self.machine.events)
        self.in_flight, self.unacknowledged = self.in_flight | event, True
        return event

    def _load(self, fifo: Fifo, tensor: str, event: int) -> None:
        if fifo.reserved < self.machine.program.tiling.tiles_of(tensor) or fifo.loading:
            raise ProgramError("fills a slot that is not reserved, or was filled already")
        fifo.loading = event

    def _signal(self, cores: list[CoreState], name: str, times: int) -> None:
        self._event()
        self.unacknowledged = True
        for core in cores:
            semaphore = core.semaphores[name]
            if semaphore.resetting & ~self.past:
                raise ProgramError(f"may be erased by the reset of {name} on {tuple(core.site.core)}")
            semaphore.value, semaphore.past = semaphore.value + times, semaphore.past | self.past

    def _downstream(self, operand: str) -> list[CoreState]:
        site, cores = self.core.site, self.machine.cores
        rectangle = site.links[operand].downstream
        if rectangle is None:
            raise ProgramError("has no core to send to")
        return [cores[core] for core in rectangle.cores if core in cores and core != site.core]


_METHODS: dict[type, Callable[[Thread, Any, int], bool | None]] = {
    steps.Reserve: Thread.reserve,
    steps.Push: Thread.push,
    steps.Wait: Thread.wait,
    steps.Pop: Thread.pop,
    steps.Read: Thread.read,
    steps.Send: Thread.send,
    steps.Write: Thread.write,
    steps.Flush: Thread.flush,
    steps.Drain: Thread.flush,
    steps.SignalReady: Thread.signal_ready,
    steps.SignalValid: Thread.signal_valid,
    steps.Await: Thread.await_value,
    steps.Reset: Thread.reset,
    steps.Pack: Thread.pack,
    Math: Thread.work,
}
