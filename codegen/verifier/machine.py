"""What each step needs, and what it does to the counters of a core's buffers and semaphores.

Races are found by causality, not by luck of the schedule. An event is one bit, and a thread's `past` holds those
that must have happened before its next step: its own, and those behind each signal that it has waited for.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import count
from typing import Any

from codegen.ir import steps
from codegen.ir.places import Core
from codegen.ir.program import SUMS, Program, Site, Stage, semaphores
from codegen.ir.steps import Math, StepCondition
from codegen.verifier.errors import ProgramError


@dataclass(slots=True)
class Fifo:
    capacity: int
    filled: int = 0
    reserved: int = 0
    awaited: int = 0
    requested: int = 0  # slots at the back that reads are on their way to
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
        self.subblocks_written = 0  # or passed on, by a core that does not finish them


class Machine:
    def __init__(self, program: Program, taken_over: Mapping[Core, Core]) -> None:
        """`taken_over` maps an owner's core to the working core that is launched on it."""
        self.program, self.taken_over = program, taken_over
        self.cores = {site.core: CoreState(program, site) for site in program.all_sites if site.core not in taken_over}
        self.k_block, self.needs_new_a = 0, True  # where all threads are in their loops
        self.shards = program.shards
        self.threads = [Thread(self, core, stage) for core in self.cores.values() for stage in core.site.stages]
        self.events = (1 << bit for bit in count())
        self.overlaid = {buffer.name: buffer.shares for buffer in program.buffers if buffer.shares}
        tiling = program.tiling
        a = "a_transposed" if program.workload.transpose_a else "a"
        # Tiles that must be awaited, as (buffer, for the whole loop, for each turn of it).
        sums = ("partials", 0, tiling.subblock_tiles)
        self.inputs = {
            Math.MULTIPLY: ((a, tiling.tiles_of("a"), 0), ("b", tiling.tiles_of("b"), 0)),
            Math.RELOAD: (sums,),
            Math.ADD_BIAS: (sums, ("bias", tiling.tiles_of("bias"), 0)),
            Math.LOAD_INCOMING: (("incoming", 0, tiling.subblock_tiles),),
            Math.TRANSPOSE: (("a", tiling.tiles_of("a"), 0),),
            Math.ACTIVATE: (),
        }

    def owner(self, site: Site) -> Core:
        core = self.program.owner(site, self.k_block)
        return self.taken_over.get(core, core)

    def counters(self) -> list[object]:
        cores = self.cores.values()
        fifos = [
            (fifo.filled, fifo.reserved, fifo.awaited, fifo.requested) for core in cores for fifo in core.fifos.values()
        ]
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

    def meets(self, condition: StepCondition) -> bool:
        machine, site = self.machine, self.core.site
        if condition is StepCondition.NEEDS_NEW_A:
            return machine.needs_new_a
        return machine.owner(site) == site.core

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
        if self.stage.operand:
            fifo.reserving = self._event()
        return True

    def push(self, step: steps.Push, times: int) -> None:
        fifo, tiles = self.fifos[step.buffer], step.tiles * times
        if fifo.reserved < tiles:
            raise ProgramError("hands over tiles that were not reserved")
        is_there = fifo.loading & self.past or (step.buffer == "a" and not self.machine.needs_new_a)
        if self.stage.operand and (not is_there or self.in_flight):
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
        if step.buffer == "out" and "out" in self.machine.shards:
            self.core.subblocks_written += times

    def read(self, step: steps.Read, times: int) -> None:
        if step.tensor in self.machine.shards:
            raise ProgramError("would overwrite the tensor's own shard")
        self._load(self.fifos[step.tensor], self._block_tiles(step.tensor), self._event())

    def request(self, step: steps.Request, times: int) -> None:
        fifo = self.fifos["b"]
        if fifo.requested != step.ahead or fifo.reserved < (fifo.requested + 1) * self._block_tiles("b"):
            raise ProgramError("fills a slot that is not reserved, or is not the next")
        fifo.requested += 1

    def land(self, step: steps.Land, times: int) -> None:
        fifo = self.fifos["b"]
        if not fifo.requested:
            raise ProgramError("waits for a block that was not requested")
        fifo.requested -= 1
        self._load(fifo, self._block_tiles("b"), self._event())

    def adopt(self, step: steps.Adopt, times: int) -> None:
        if step.tensor not in self.machine.shards or not self.machine.program.holds(self.core.site, step.tensor):
            raise ProgramError("finds other tiles in its buffer than it needs")
        self._load(self.fifos[step.tensor], self._block_tiles(step.tensor), self._event())

    def gather(self, step: steps.Gather, times: int) -> None:
        if self.in_flight:
            raise ProgramError("overwrites a block that is still being sent")
        self.fifos["a_gathered"].loading = self._event()

    def clear_padding(self, step: steps.ClearPadding, times: int) -> None:
        if not self.fifos["a"].loading & self.past:
            raise ProgramError("changes a block that may not have landed")

    def send(self, step: steps.Send, times: int) -> None:
        if step.operand == SUMS:
            target = "incoming"
            tiles = self.machine.program.tiling.subblock_tiles * times
            is_there = self.fifos["partials"].awaited >= tiles
            self.core.subblocks_written += times
        else:
            target, tiles = step.operand, self._block_tiles(step.operand)
            is_there = self._has_block(step.operand)
        if not is_there:
            raise ProgramError("sends a block that may not have landed")
        event = self._start_transfer()
        for receiver in self._downstream(step.operand):
            fifo = receiver.fifos[target]
            if not fifo.reserving & self.past:
                raise ProgramError(f"may overwrite a slot that {tuple(receiver.site.core)} has not freed")
            self._load(fifo, tiles, event)

    def _has_block(self, operand: str) -> bool:
        if not (operand == "a" and self.stage.takes_turns):
            return bool(self.fifos[operand].loading & self.past)
        if gathered := self.fifos.get("a_gathered"):
            loading, gathered.loading = gathered.loading, 0
            return bool(loading & self.past)
        return self.meets(StepCondition.OWNS_BLOCK)

    def _block_tiles(self, tensor: str) -> int:
        shard = self.machine.shards.get(tensor)
        return shard.tiles if shard else self.machine.program.tiling.tiles_of(tensor)

    def write(self, step: steps.Write, times: int) -> None:
        if self.fifos["out"].awaited < self.machine.program.tiling.subblock_tiles * times:
            raise ProgramError("stores tiles that were not awaited")
        self._start_transfer()
        self.core.subblocks_written += times

    def flush(self, step: steps.Flush | steps.Drain, times: int) -> None:
        self.past, self.in_flight = self.past | self.in_flight, 0
        self.unacknowledged &= isinstance(step, steps.Flush)

    def signal_ready(self, step: steps.SignalReady, times: int) -> None:
        machine, site = self.machine, self.core.site
        in_turn = step.operand == "a" and self.stage.takes_turns
        upstream = machine.owner(site) if in_turn else site.links[step.operand].upstream
        if upstream not in machine.cores:
            raise ProgramError("has no core to signal")
        self._signal([machine.cores[upstream]], semaphores(step.operand)[0])

    def signal_valid(self, step: steps.SignalValid, times: int) -> None:
        self._signal(self._downstream(step.operand), semaphores(step.operand)[1])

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
        if beneath and self.core.site.finishes and self.fifos[beneath].reserved < self.fifos[beneath].capacity:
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

    def _load(self, fifo: Fifo, tiles: int, event: int) -> None:
        if fifo.reserved < tiles or fifo.loading:
            raise ProgramError("fills a slot that is not reserved, or was filled already")
        fifo.loading = event

    def _signal(self, cores: list[CoreState], name: str) -> None:
        """Once for a whole loop, since each turn must leave the semaphore as it found it."""
        self._event()
        self.unacknowledged = True
        for core in cores:
            semaphore = core.semaphores[name]
            if semaphore.resetting & ~self.past:
                raise ProgramError(f"may be erased by the reset of {name} on {tuple(core.site.core)}")
            semaphore.value, semaphore.past = semaphore.value + 1, semaphore.past | self.past

    def _downstream(self, operand: str) -> list[CoreState]:
        site, cores = self.core.site, self.machine.cores
        rectangle = site.links[operand].downstream
        if rectangle is None:
            raise ProgramError("has no core to send to")
        loops_back = operand == "a" and self.stage.takes_turns
        return [cores[each.core] for each in self.machine.program.reached(rectangle) if loops_back or each is not site]


_METHODS: dict[type, Callable[[Thread, Any, int], bool | None]] = {
    steps.Reserve: Thread.reserve,
    steps.Push: Thread.push,
    steps.Wait: Thread.wait,
    steps.Pop: Thread.pop,
    steps.Read: Thread.read,
    steps.Request: Thread.request,
    steps.Land: Thread.land,
    steps.Adopt: Thread.adopt,
    steps.Gather: Thread.gather,
    steps.ClearPadding: Thread.clear_padding,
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
