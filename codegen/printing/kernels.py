"""Each stage of a program as a kernel: its source, and the cores and NoCs that it is launched on."""

from collections import defaultdict
from dataclasses import astuple
from typing import NamedTuple

from codegen.ir.places import Core
from codegen.ir.program import SUMS, Engine, Program, Stage, semaphores
from codegen.ir.steps import Adopt, ClearPadding, Gather, Math, Prepare, Read, Request, Send, SignalReady, Wait, Write
from codegen.lowering.compute import transpose_run_tiles
from codegen.lowering.cores import rectangles
from codegen.printing.rendering import render
from codegen.printing.statements import main_body
from codegen.records import ComputeRole, Kernel, Launch, MovementRole, RuntimeArgLayout
from cost_models.vocabulary import Activation, Sharing


class _Sfpu(NamedTuple):
    init: str
    apply: str
    header: tuple[str, str]


# Headers are given for current releases, under api/compute/, and for 0.59.
_GELU_HEADER = ("eltwise_unary/gelu.h", "compute_kernel_api/eltwise_unary/gelu.h")
_SFPU = {
    Activation.GELU: _Sfpu("gelu_tile_init<false>", "gelu_tile<false>", _GELU_HEADER),
    Activation.GELU_APPROX: _Sfpu("gelu_tile_init<true>", "gelu_tile<true>", _GELU_HEADER),
    Activation.SILU: _Sfpu("silu_tile_init", "silu_tile", ("compute_kernel_api.h", "compute_kernel_api.h")),
}
_HEADERS = {
    Math.MULTIPLY: ("matmul.h", "compute_kernel_api/matmul.h"),
    Math.RELOAD: ("tile_move_copy.h", "compute_kernel_api/tile_move_copy.h"),
    Math.LOAD_INCOMING: ("tile_move_copy.h", "compute_kernel_api/tile_move_copy.h"),
    Math.ADD_BIAS: ("bcast.h", "compute_kernel_api/bcast.h"),
    Math.TRANSPOSE: ("transpose.h", "compute_kernel_api/transpose_wh.h"),
}


def kernel_of(program: Program, stage: Stage, layout: RuntimeArgLayout) -> Kernel:
    workload, tiling = program.workload, program.tiling
    run_tiles = transpose_run_tiles(workload, tiling)
    common = {
        "program": program,
        "workload": workload,
        "tiling": tiling,
        "shards": program.shards,
        "slots": layout.kernels[stage.name],
        "body": main_body(stage, tiling, run_tiles=run_tiles, shards=program.shards),
    }
    role: ComputeRole | MovementRole
    if stage.engine is Engine.COMPUTE:
        role = ComputeRole(fidelity=workload.fidelity, fp32_acc=workload.fp32_acc)
        source = render("kernels/compute.cpp", **common, **_compute_values(program, stage), run_tiles=run_tiles)
    else:
        role = MovementRole(engine=stage.engine)
        source = render("kernels/movement.cpp", **common, **_movement_values(program, stage, layout))
    return Kernel(
        name=stage.name,
        role=role,
        source=source,
        launches=_launches(program, stage),
        compile_args=tuple(map(program.semaphores.index, _semaphores_of(stage))),
    )


def _semaphores_of(stage: Stage) -> list[str]:
    passed = dict.fromkeys(step.operand for step in stage.steps if isinstance(step, Send | SignalReady))
    names = [name for operand in passed for name in semaphores(operand)]
    return [*names, "a_raised"] if stage.takes_turns else names


def _launches(program: Program, stage: Stage) -> tuple[Launch, ...]:
    cores = defaultdict(list)
    for site in program.all_sites:
        if stage in site.stages:
            cores[site.nocs[site.stages.index(stage)]].append(site.core)
    return tuple(Launch(noc=noc, rectangles=rectangles(on_noc)) for noc, on_noc in cores.items())


def _compute_values(program: Program, stage: Stage) -> dict[str, object]:
    sfpu = _SFPU[program.workload.activation] if Math.ACTIVATE in stage.steps else None
    return {
        "throttle_level": program.plan.throttle_level,
        "prepared": {step.work.name for step in stage.steps if isinstance(step, Prepare)},
        "sfpu": sfpu,
        "headers": [*dict.fromkeys(pair for work, pair in _HEADERS.items() if work in stage.steps)]
        + ([sfpu.header] if sfpu else []),
        "held": [program.tensor(step.buffer) for step in stage.start if isinstance(step, Wait)],
    }


def _movement_values(program: Program, stage: Stage, layout: RuntimeArgLayout) -> dict[str, object]:
    def named(kind: type[Read | Adopt | Send | SignalReady]) -> set[str]:
        return {astuple(step)[0] for step in stage.steps if isinstance(step, kind)}

    operand = str(stage.operand)
    gathers = Gather() in stage.steps
    writes = Write() in stage.steps
    prefetches = Request() in stage.steps
    reads = named(Read) | ({"a"} if gathers else set()) | ({"b"} if prefetches else set())
    adopts, sends, receives = named(Adopt), named(Send), named(SignalReady)
    addressed = reads | {"out"} if writes else reads
    used = addressed | adopts | sends | (receives & program.shards.keys()) | ({"a"} if stage.takes_turns else set())
    tensors = [tensor for tensor in program.tensors if tensor.name in used]
    site = next(site for site in program.all_sites if stage in site.stages)
    downstream = site.links[operand].downstream
    multicasts = stage.sharing is Sharing.BROADCAST
    blocks = f"the blocks of {operand.upper()}"
    duties = (
        operand in receives and f"receives {blocks}",
        operand in reads and not gathers and f"reads {blocks}",
        operand in adopts and f"hands over this core's shard of {operand.upper()}",
        stage.takes_turns and "multicasts those of its own shard of A, in turn with the other owners",
        operand in sends and not stage.takes_turns and ("multicasts them" if multicasts else "passes them on"),
        SUMS in receives and "takes in the sums of the later slices of K",
        SUMS in sends and "passes this core's sums on",
        "bias" in reads and "reads the bias",
        writes and "stores the output",
    )
    *others, last = (duty for duty in duties if duty)
    purpose = f"{', '.join(others)}, and {last}" if others else last
    return {
        "purpose": purpose[0].upper() + purpose[1:],
        "operand": operand,
        "tensors": tensors,
        "addressed": addressed,
        "finds_cores": stage.takes_turns or any(tensor.shard_cores for tensor in tensors if tensor.name in addressed),
        "common_slots": layout.common,
        "semaphores": _semaphores_of(stage),
        "reads": reads,
        "adopts": adopts,
        "receives": receives,
        "sends": sends,
        "writes": writes,
        "in_turn": stage.takes_turns,
        "gathers": gathers,
        "prefetches": prefetches,
        "clears": ClearPadding() in stage.steps,
        "multicasts": multicasts,
        "destinations": _destinations(downstream.cores, site.core, loops_back=stage.takes_turns) if downstream else 0,
    }


def _destinations(cores: list[Core], sender: Core, *, loops_back: bool) -> int:
    """A core beside a bank is somewhere among them."""
    return len(cores) - (not loops_back and (sender in cores or sender.rank is not None))
