"""Each stage of a program as a kernel: its source, and the cores and NoCs that it is launched on."""

from collections import defaultdict
from typing import NamedTuple

from codegen.ir.program import Engine, Program, Stage
from codegen.ir.steps import Math, Prepare, Read, Send, SignalReady, Write
from codegen.lowering.compute import transpose_run_tiles
from codegen.lowering.cores import rectangles
from codegen.lowering.movement import semaphores
from codegen.printing.rendering import render
from codegen.printing.statements import main_body
from codegen.records import ComputeRole, Kernel, Launch, MovementRole, Slot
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
    Math.ADD_BIAS: ("bcast.h", "compute_kernel_api/bcast.h"),
    Math.TRANSPOSE: ("transpose.h", "compute_kernel_api/transpose_wh.h"),
}


def kernel_of(program: Program, stage: Stage, slots: tuple[Slot, ...]) -> Kernel:
    workload, tiling = program.workload, program.tiling
    run_tiles = transpose_run_tiles(workload, tiling)
    common = {
        "workload": workload,
        "tiling_source": render(
            "kernels/tiling.cpp", program=program, workload=workload, tiling=tiling, slots=slots
        ).rstrip(),
        "body": main_body(stage, tiling, run_tiles=run_tiles),
    }
    role: ComputeRole | MovementRole
    if stage.engine is Engine.COMPUTE:
        role = ComputeRole(fidelity=workload.fidelity, fp32_acc=workload.fp32_acc)
        source = render("kernels/compute.cpp", **common, **_compute_values(program, stage), run_tiles=run_tiles)
    else:
        role = MovementRole(engine=stage.engine)
        source = render("kernels/movement.cpp", **common, **_movement_values(program, stage))
    own_semaphores = semaphores(stage.operand) if stage.operand else ()
    return Kernel(
        name=stage.name,
        role=role,
        source=source,
        launches=_launches(program, stage),
        compile_args=tuple(index for index, name in enumerate(program.semaphores) if name in own_semaphores),
    )


def _launches(program: Program, stage: Stage) -> tuple[Launch, ...]:
    cores = defaultdict(list)
    for site in program.sites:
        if stage in site.stages:
            cores[site.nocs[site.stages.index(stage)]].append(site.core)
    return tuple(Launch(noc=noc, rectangles=rectangles(on_noc)) for noc, on_noc in cores.items())


def _compute_values(program: Program, stage: Stage) -> dict[str, object]:
    sfpu = _SFPU.get(program.workload.activation)
    return {
        "throttle_level": program.plan.throttle_level,
        "prepared": {step.work.name for step in stage.steps if isinstance(step, Prepare)},
        "sfpu": sfpu,
        "headers": [pair for work, pair in _HEADERS.items() if work in stage.steps] + ([sfpu.header] if sfpu else []),
    }


def _movement_values(program: Program, stage: Stage) -> dict[str, object]:
    operand, kinds = str(stage.operand), {type(step) for step in stage.steps}
    reads = {step.tensor for step in stage.steps if isinstance(step, Read)}
    receives, sends, writes = SignalReady in kinds, Send in kinds, Write in kinds
    multicasts = stage.sharing is Sharing.BROADCAST
    sized = reads | ({operand} if sends else set()) | ({"out"} if writes else set())
    site = next(site for site in program.sites if stage in site.stages)
    downstream = site.links[operand].downstream
    duties = (
        f"{'Receives' if receives else 'Reads'} the blocks of {operand.upper()}",
        sends and ("multicasts them" if multicasts else "passes them to the next core"),
        "bias" in reads and "reads the bias",
        writes and "stores the output",
    )
    return {
        "purpose": ", and ".join(duty for duty in duties if duty),
        "operand": operand,
        "tensors": [tensor for tensor in program.tensors if tensor.name in sized],
        "reads": reads,
        "receives": receives,
        "sends": sends,
        "writes": writes,
        "multicasts": multicasts,
        "destinations": len(set(downstream.cores) - {site.core}) if downstream else 0,
    }
