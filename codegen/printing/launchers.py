"""The values that host.cpp and run_ttnn.py are both printed from."""

from collections import Counter
from typing import NamedTuple

from codegen.ir.program import CircularBuffer, Engine, Program
from codegen.log_lines import cfg_line, pass_line, plan_line, workload_line
from codegen.printing.runtime_args import neighbour, neighbour_names, share, share_names
from codegen.printing.self_check import FORMULAS, SelfCheck
from codegen.records import Kernel, MovementRole, RuntimeArgLayout, Slot
from codegen.ttnn_calls.config import DTYPES
from codegen.ttnn_calls.memory import memory_config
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
    roles: list[int]
    semaphores: list[str]
    slots: tuple[Slot, ...]


class _Allocation(NamedTuple):
    buffer: CircularBuffer
    indices: list[int]  # its own, and those of the buffers that share its memory
    names: str


def launcher_values(program: Program, kernels: tuple[Kernel, ...], layout: RuntimeArgLayout) -> dict[str, object]:
    workload = program.workload
    neighbours, shares = neighbour_names(layout), share_names(program)
    # Sites of one role run the same kernels on the same NoCs.
    kinds = [tuple(zip((stage.name for stage in site.stages), site.nocs, strict=True)) for site in program.all_sites]
    roles = list(dict.fromkeys(kinds))
    banks = Counter(site.core.x for site in program.sites if site.core.rank is not None)
    return {
        "program": program,
        "workload": workload,
        "check": SelfCheck.of(workload),
        "activation": FORMULAS[workload.activation],
        "metalium_formats": _METALIUM_FORMATS,
        "ttnn_formats": DTYPES,
        "memory_config": memory_config,
        "workers_of_bank": [banks[bank] for bank in range(len(banks))],
        "finds_cores": any(tensor.shard_cores for tensor in program.tensors),
        "unpacked_to_dst": [each.index for each in program.buffers if each.name == "incoming" and workload.fp32_acc],
        "shares": shares,
        "allocations": [_allocation(program, buffer) for buffer in program.buffers if not buffer.shares],
        "neighbours": neighbours,
        "sites": [
            (
                site.core,
                roles.index(kind),
                *(share(site, name) for name in shares),
                *(neighbour(site, name) for name in neighbours),
            )
            for site, kind in zip(program.all_sites, kinds, strict=True)
        ],
        "launches": [
            _Launch(
                kernel.name,
                kernel.role.engine if isinstance(kernel.role, MovementRole) else Engine.COMPUTE,
                launch.noc,
                [index for index, role in enumerate(roles) if (kernel.name, launch.noc) in role],
                [program.semaphores[index] for index in kernel.compile_args],
                layout.kernels[kernel.name],
            )
            for kernel in kernels
            for launch in kernel.launches
        ],
        "workload_line": workload_line(workload),
        "cfg_line": cfg_line(program.case),
        "plan_line": plan_line(program.plan),
        "pass_line": pass_line(workload),
    }


def _allocation(program: Program, buffer: CircularBuffer) -> _Allocation:
    together = [other for other in program.buffers if buffer.name in (other.name, other.shares)]
    return _Allocation(buffer, [other.index for other in together], ", ".join(other.name for other in together))
