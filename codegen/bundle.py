"""From a plan to the files of a bundle: lower it, verify the program, and print it."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from codegen.ir.program import Program
from codegen.lowering.lower import lower
from codegen.printing.kernels import kernel_of
from codegen.printing.launchers import launcher_values
from codegen.printing.rendering import render
from codegen.printing.runtime_args import runtime_arg_layout
from codegen.printing.spatial_json import read_spatial, spatial_json
from codegen.records import Kernel, ProgramSummary, RuntimeArgLayout, TensixArtifact
from codegen.verifier import verified
from cost_models.cycles.calibration import SHIPPED, Calibration
from cost_models.errors import InputError
from cost_models.evaluation import evaluate
from cost_models.families.common.case import Case
from cost_models.legality.residency import room_for_buffers
from cost_models.legality.verdict import judge
from cost_models.vocabulary import Activation

__all__ = ["Bundle", "generate", "program_hash", "read_spatial", "standalone_launcher", "why_no_bundle"]

MAX_TENSOR_TILES = 2**31  # kernels count tiles in 32 bits, and need room for the padding of ragged edges


@dataclass(frozen=True, kw_only=True)
class Bundle:
    summary: ProgramSummary
    artifact: TensixArtifact
    files: dict[str, str]  # by path within the bundle's folder
    time_ratio: float = 1.0  # the predicted time of its kernels over that of the plan's ttnn config


def why_no_bundle(case: Case) -> str | None:
    if case.workload.variant:
        return f"generated kernels make only plain matmuls, and this is a {case.workload.variant}"
    if case.workload.activation is Activation.GELU_TANH:
        return "generated kernels have no gelu_tanh"
    if broken := judge(case).broken:
        return "the plan is not legal: " + "; ".join(finding.message for finding in broken)
    if max(tensor.tiles for tensor in case.workload.tensors.values()) > MAX_TENSOR_TILES:
        return f"generated kernels address at most {MAX_TENSOR_TILES:,} tiles of a tensor; split the workload"
    out = case.layouts.out
    if out.memory.is_sharded and out.cores * out.tiles < case.workload.tensors["out"].tiles:
        return f"the output does not fit the shards that the plan gives it ({out}); use fuse_batch"
    if (needed := lower(case, name="trial").buffer_bytes) > (room := room_for_buffers(case)):
        return (
            f"with the bias that ttnn adds in a second op, or a shard that cannot be used where it lies, the buffers "
            f"would take {needed:,} bytes of L1, and {room:,} are free; emit the plan with a smaller out block"
        )
    return None


def generate(case: Case, *, name: str, calibration: Calibration = SHIPPED) -> Bundle:
    return _printed(_program(case, name), calibration)


def standalone_launcher(case: Case) -> str:
    """A Python module with the kernels inside it, whose `matmul(a, b, bias=None)` returns a new tensor."""
    program = _program(case, "matmul")
    kernels, layout = _kernels(program)
    values = launcher_values(program, kernels, layout) | {"kernels": kernels}
    digest = hashlib.sha256(render("standalone.py", **values).encode()).hexdigest()
    return render("standalone.py", **values, digest=f"0x{digest[:15]}")


def _program(case: Case, name: str) -> Program:
    if reason := why_no_bundle(case):
        raise InputError(f"there is no bundle for this plan: {reason}")
    return verified(lower(case, name=name))


def _kernels(program: Program) -> tuple[tuple[Kernel, ...], RuntimeArgLayout]:
    layout = runtime_arg_layout(program)
    return tuple(kernel_of(program, stage, layout) for stage in program.stages), layout


def _printed(program: Program, calibration: Calibration) -> Bundle:
    kernels, layout = _kernels(program)
    values = launcher_values(program, kernels, layout)
    files = {name: render(name, **values) for name in ("host.cpp", "CMakeLists.txt", "logos_oracle.c", "run_ttnn.py")}
    files |= {f"kernels/{kernel.name}.cpp": kernel.source for kernel in kernels}
    files["spatial.json"] = spatial_json(program, program_hash=program_hash(files))
    artifact = TensixArtifact(
        name=program.name,
        kernels=kernels,
        host_cpp=files["host.cpp"],
        cmake=files["CMakeLists.txt"],
        runtime_arg_layout=layout,
        oracle_c=files["logos_oracle.c"],
        census=program.census,
        cfg_line=str(values["cfg_line"]),
    )
    summary = ProgramSummary.of(program, artifact.census)
    return Bundle(summary=summary, artifact=artifact, files=files, time_ratio=_time_ratio(program.case, calibration))


def _time_ratio(case: Case, calibration: Calibration) -> float:
    """The generated kernels' time over ttnn's. A `custom` plan is priced as it is generated already."""
    flow = case.flow.as_generated(case.workload)
    if flow == case.flow:
        return 1.0
    generated = replace(case, kernels=replace(case.kernels, dataflow=lambda _: flow))
    return float(evaluate(generated, calibration).predicted_ns / evaluate(case, calibration).predicted_ns)


def program_hash(files: Mapping[str, str]) -> str:
    """SHA-256 over host.cpp and the kernels, sorted by bare file name, each as name, NUL, bytes, NUL."""
    paths = [path for path in files if path == "host.cpp" or path.startswith("kernels/")]
    hashed = {PurePosixPath(path).name: files[path] for path in paths}
    return hashlib.sha256("".join(f"{name}\0{hashed[name]}\0" for name in sorted(hashed)).encode()).hexdigest()
