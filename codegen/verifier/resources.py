"""The program fits the device, and uses buffers, semaphores and NoCs as the hardware allows."""

from codegen.ir.program import Program, Stage
from codegen.ir.steps import Await, BufferStep, Pop, Push, Reserve, Reset, Wait
from codegen.verifier.errors import require
from cost_models.legality.residency import room_for_buffers

MAX_SEMAPHORES = 16


def check_resources(program: Program) -> None:
    _check_l1(program)
    extent, grid = program.extent, program.board.grid
    require(extent.x <= grid.x and extent.y <= grid.y, f"the sites span {extent}, and the device has {grid}")
    require(len({site.core for site in program.sites}) == len(program.sites), "two sites lie on one core")
    require(len(program.semaphores) <= MAX_SEMAPHORES, f"a core has only {MAX_SEMAPHORES} semaphores")
    for site in program.sites:
        require(site.nocs[0] != site.nocs[1], f"both engines of {site.core} use one NoC, and would hang in a barrier")
    for stage in program.stages:
        _check_names_and_sizes(program, stage)
    for stages in {site.stages for site in program.sites}:
        _check_one_owner(stages)


def _check_l1(program: Program) -> None:
    free = room_for_buffers(program.case)
    require(program.buffer_bytes <= free, f"the buffers need {program.buffer_bytes:,} B of L1, and {free:,} B are free")
    shapes = {buffer.name: (buffer.tiles, buffer.format) for buffer in program.buffers}
    for buffer in program.buffers:
        same = not buffer.shares or shapes[buffer.shares] == shapes[buffer.name]
        require(same, f"{buffer.name} shares the memory of {buffer.shares}, which has another size or format")


def _check_names_and_sizes(program: Program, stage: Stage) -> None:
    capacity = {buffer.name: buffer.tiles for buffer in program.buffers}
    for step in stage.steps:
        if isinstance(step, BufferStep):
            require(step.buffer in capacity, f"{stage.name}: {step} names no buffer")
            whole = step.tiles > 0 and capacity[step.buffer] % step.tiles == 0
            require(whole, f"{stage.name}: {step} would run past the end of {capacity[step.buffer]} tiles")
        elif isinstance(step, Await | Reset):
            require(step.semaphore in program.semaphores, f"{stage.name}: {step} names no semaphore")


def _check_one_owner(stages: tuple[Stage, ...]) -> None:
    """With one producer and one consumer for each buffer, no stage can take what another is waiting for."""
    for kinds, owner in (((Reserve, Push), "producer"), ((Wait, Pop), "consumer")):
        owned = [name for stage in stages for name in {step.buffer for step in stage.steps if isinstance(step, kinds)}]
        require(len(owned) == len(set(owned)), f"a buffer has more than one {owner} among {sorted(owned)}")
