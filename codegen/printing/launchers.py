"""The values that host.cpp and run_ttnn.py are both printed from."""

from typing import NamedTuple

from codegen.ir.program import CircularBuffer, Core, Engine, Program, Rectangle
from codegen.log_lines import cfg_line, plan_line, workload_line
from codegen.lowering.cores import rectangles
from codegen.printing.runtime_args import neighbour, neighbour_names
from codegen.printing.self_check import FORMULAS, Check
from codegen.records import PASS_MARKER, Kernel, MovementRole, RuntimeArgLayout, Slot
from codegen.ttnn_calls.config import DTYPES
from cost_models.vocabulary import DataFormat

_METALIUM_FORMATS = {
    DataFormat.FP32: "Float32",
    DataFormat.BF16: "Float16_b",
    DataFormat.BFP8: "Bfp8_b",
    DataFormat.BFP4: "Bfp4_b",
}


class _Launch(NamedTuple):
    kernel: str
    engine: Engine
    noc: int | None
    rectangles: list[tuple[int, ...]]
    semaphores: list[str]
    slots: tuple[Slot, ...]


class _Allocation(NamedTuple):
    buffer: CircularBuffer
    indices: list[int]  # its own, and those of the buffers that share its memory
    names: str


def launcher_values(program: Program, kernels: tuple[Kernel, ...], layout: RuntimeArgLayout) -> dict[str, object]:
    workload = program.workload
    neighbours = neighbour_names(layout)
    knobs = f"fidelity={workload.fidelity} fp32={workload.fp32_acc:d} l1acc={workload.packer_l1_acc:d}"
    return {
        "program": program,
        "workload": workload,
        "check": Check.of(workload),
        "activation": FORMULAS[workload.activation],
        "metalium_formats": _METALIUM_FORMATS,
        "ttnn_formats": DTYPES,
        "all_cores": _corners(rectangles(site.core for site in program.sites)),
        "sample_cores": _sample_cores(program, kernels),
        "allocations": [_allocation(program, buffer) for buffer in program.buffers if not buffer.shares],
        "neighbours": neighbours,
        "sites": [
            (site.core, site.first_core_block, site.core_blocks, *(neighbour(site, name) for name in neighbours))
            for site in program.sites
        ],
        "launches": [
            _Launch(
                kernel.name,
                kernel.role.engine if isinstance(kernel.role, MovementRole) else Engine.COMPUTE,
                launch.noc,
                _corners(launch.rectangles),
                [program.semaphores[index] for index in kernel.compile_args],
                layout.kernels[kernel.name],
            )
            for kernel in kernels
            for launch in kernel.launches
        ],
        "workload_line": workload_line(workload),
        "cfg_line": cfg_line(program.case),
        "plan_line": plan_line(program.plan),
        "pass_line": f"{PASS_MARKER} {knobs}",
    }


def _allocation(program: Program, buffer: CircularBuffer) -> _Allocation:
    together = [other for other in program.buffers if buffer.name in (other.name, other.shares)]
    return _Allocation(buffer, [other.index for other in together], ", ".join(other.name for other in together))


def _sample_cores(program: Program, kernels: tuple[Kernel, ...]) -> list[Core]:
    """One core for each set of launches that share a core."""
    launches = [
        {core for box in each.rectangles for core in box.cores} for kernel in kernels for each in kernel.launches
    ]
    samples: dict[tuple[bool, ...], Core] = {}
    for site in program.sites:
        holding = tuple(site.core in cores for cores in launches)
        samples.setdefault(holding, site.core)
    return list(samples.values())


def _corners(boxes: tuple[Rectangle, ...]) -> list[tuple[int, ...]]:
    return [(*box.first, *box.last) for box in boxes]
