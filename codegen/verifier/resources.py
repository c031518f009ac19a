"""The program fits the device, and uses buffers, semaphores and NoCs as the hardware allows."""

from codegen.ir.program import Program, Stage
from codegen.ir.steps import Await, BufferStep, Pop, Push, Request, Reserve, Reset, Wait
from codegen.verifier.errors import require
from cost_models.legality.residency import room_for_buffers

MAX_SEMAPHORES = 16


def check_resources(program: Program) -> None:
    _check_l1(program)
    extent, grid = program.extent, program.board.grid
    require(extent.x <= grid.x and extent.y <= grid.y, f"the sites span {extent}, and the device has {grid}")
    require(len({site.core for site in program.all_sites}) == len(program.all_sites), "two sites lie on one core")
    require(len(program.sites) <= extent.cores, f"{len(program.sites)} sites do not fit on {extent} cores")
    _check_kept_tiles(program)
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


def _check_kept_tiles(program: Program) -> None:
    """Tiles that stay in a buffer must be found again where the kernels look for them."""
    tiling = program.tiling
    tiles = {buffer.name: buffer.tiles for buffer in program.buffers}
    goes_round = tiling.a_uses == 1 or tiles["a"] == tiling.k_blocks * tiling.tiles_of("a")
    require(goes_round, "A is held for later out blocks, but its buffer is not exactly one block for each K block")
    require(tiles.get("incoming", tiling.block_tiles) == tiling.block_tiles, "incoming is not one out block")
    for site in program.sites:
        in_order = "out" not in program.shards or not site.finishes or program.fills_shard(site)
        require(in_order, f"{site.core} would pack its output into the wrong places of a shard")
        for name in program.shards.keys() & site.links.keys():
            is_free = site.links[name].upstream is None or site.core not in program.tensor(name).shard_cores
            require(is_free, f"the shard of {name} on {site.core} would be overwritten by another")


def _check_names_and_sizes(program: Program, stage: Stage) -> None:
    capacity = {buffer.name: buffer.tiles for buffer in program.buffers}
    for step in stage.steps:
        if isinstance(step, BufferStep):
            require(step.buffer in capacity, f"{stage.name}: {step} names no buffer")
            whole = step.tiles > 0 and capacity[step.buffer] % step.tiles == 0
            whole |= isinstance(step, Reserve) and Request(ahead=True) in stage.steps  # it finds each slot by itself
            require(whole, f"{stage.name}: {step} would run past the end of {capacity[step.buffer]} tiles")
        elif isinstance(step, Await | Reset):
            require(step.semaphore in program.semaphores, f"{stage.name}: {step} names no semaphore")


def _check_one_owner(stages: tuple[Stage, ...]) -> None:
    """Check that each buffer has one producer and one consumer, so that no stage takes what another waits for."""
    for kinds, owner in (((Reserve, Push), "producer"), ((Wait, Pop), "consumer")):
        owned = [name for stage in stages for name in {step.buffer for step in stage.steps if isinstance(step, kinds)}]
        require(len(owned) == len(set(owned)), f"a buffer has more than one {owner} among {sorted(owned)}")
