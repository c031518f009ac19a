"""A plan as a complete ttnn call, in Python source."""

import textwrap
from collections.abc import Mapping
from dataclasses import dataclass

from codegen.ttnn_calls.memory import DRAM_CONFIG, memory_config
from codegen.ttnn_calls.python_source import INDENT, call
from cost_models.errors import InputError
from cost_models.families.common.case import Case
from cost_models.plans.plan import Plan
from cost_models.problem.workload import Workload
from cost_models.vocabulary import Activation, DataFormat, Family

MINIMAL_OP = "ttnn.experimental.minimal_matmul"
DTYPES = {
    DataFormat.FP32: "ttnn.float32",
    DataFormat.BF16: "ttnn.bfloat16",
    DataFormat.BFP8: "ttnn.bfloat8_b",
    DataFormat.BFP4: "ttnn.bfloat4_b",
}
_ACTIVATIONS = {
    Activation.NONE: "None",
    Activation.RELU: "ttnn.UnaryWithParam(ttnn.UnaryOpType.RELU)",
    Activation.GELU: "ttnn.UnaryWithParam(ttnn.UnaryOpType.GELU, 0.0)",
    Activation.GELU_APPROX: "ttnn.UnaryWithParam(ttnn.UnaryOpType.GELU, 1.0)",
    Activation.SILU: "ttnn.UnaryWithParam(ttnn.UnaryOpType.SILU)",
}


@dataclass(frozen=True, kw_only=True)
class TtnnCall:
    """`op(a, b, **keywords)`, with the bias under `bias_keyword`. All text is source that needs only `ttnn`."""

    op: str
    keywords: dict[str, str]
    bias_keyword: str | None  # None, like the other bias fields, when there is no bias
    a_shape: tuple[int, ...]  # as stored, so before any transpose
    b_shape: tuple[int, ...]
    bias_shape: tuple[int, ...] | None
    a_dtype: str
    b_dtype: str
    bias_dtype: str | None
    a_memory_config: str
    b_memory_config: str
    bias_memory_config: str | None


def ttnn_call(case: Case) -> TtnnCall:
    """The call that runs this plan. ttnn has none for `custom`."""
    workload, plan = case.workload, case.plan
    if plan.family is Family.CUSTOM:
        raise InputError("ttnn cannot run a plan of family custom; use its bundle, or search with --target ttnn")
    minimal = plan.family is Family.MINIMAL
    layouts = case.layouts
    transposes = {name: "True" for name in ("transpose_a", "transpose_b") if getattr(workload, name)}
    return TtnnCall(
        op=MINIMAL_OP if minimal else "ttnn.linear" if workload.bias else "ttnn.matmul",
        keywords={
            **transposes,
            **_program_keywords(workload, plan),
            "compute_kernel_config": _compute_config(workload, plan),
            "dtype": DTYPES[workload.out_dtype],
            "memory_config": memory_config(layouts.out, with_shards=False),
        },
        bias_keyword=("bias_tensor" if minimal else "bias") if workload.bias else None,
        a_shape=_stored(workload.batch, workload.m, workload.k, transposed=workload.transpose_a),
        b_shape=_stored(
            workload.batch if workload.b_batched else 1, workload.k, workload.n, transposed=workload.transpose_b
        ),
        bias_shape=(1, 1, 1, workload.n) if workload.bias else None,
        a_dtype=DTYPES[workload.a_dtype],
        b_dtype=DTYPES[workload.b_dtype],
        bias_dtype=DTYPES[workload.bias_dtype] if workload.bias else None,
        a_memory_config=memory_config(layouts.a),
        b_memory_config=memory_config(layouts.b),
        bias_memory_config=memory_config(layouts.bias) if workload.bias else None,
    )


def ttnn_snippet(case: Case) -> str:
    """Statements that multiply the tensors `a`, `b` and `bias` into `out`, first placing any that leave plain DRAM."""
    described = ttnn_call(case)
    moves = [
        f"{tensor} = ttnn.to_memory_config({tensor}, {config})"
        for tensor, config in _inputs(described).items()
        if config != DRAM_CONFIG
    ]
    remark = ["# Each move is free if the tensor is already there, so place weights when loading them"] if moves else []
    return "\n".join([*remark, *moves, *_remarks(case.plan), "out = " + _invocation(described)]) + "\n"


def ttnn_module(case: Case, *, name: str) -> str:
    """The text of ttnn_config.py: the inputs' memory configs, and a function that makes the call."""
    workload, board, plan, described = case.workload, case.board, case.plan, ttnn_call(case)
    inputs = _inputs(described)
    lines = [
        f'"""A {workload.shape} matmul (MxKxN) by {plan.family}, for a {board.chip.name} with {board.grid} cores."""',
        "",
        "import ttnn",
        "",
        f"NAME = {name!a}",
        "",
    ]
    for tensor, config in inputs.items():
        shape, dtype = getattr(described, f"{tensor}_shape"), getattr(described, f"{tensor}_dtype")
        lines += [f"# {tensor}: shape {shape}, {dtype}, tiled", f"{tensor.upper()}_MEMORY_CONFIG = {config}"]
    body = "\n".join([*_remarks(plan), "return " + _invocation(described)])
    return "\n".join([*lines, "", "", f"def matmul({', '.join(inputs)}):", textwrap.indent(body, INDENT), ""])


def _inputs(described: TtnnCall) -> dict[str, str]:
    configs = {"a": described.a_memory_config, "b": described.b_memory_config, "bias": described.bias_memory_config}
    return {name: config for name, config in configs.items() if config}


def _invocation(described: TtnnCall) -> str:
    bias = {described.bias_keyword: "bias"} if described.bias_keyword else {}
    return call(described.op, ["a", "b"], bias | described.keywords)


def _remarks(plan: Plan) -> list[str]:
    if plan.family is Family.MULTICORE:
        return ["# ttnn has no Python config for its multicore fallback, so this leaves the choice to ttnn"]
    return []


def _stored(batch: int, rows: int, columns: int, *, transposed: bool) -> tuple[int, ...]:
    return (1, batch, columns, rows) if transposed else (1, batch, rows, columns)


def _compute_config(workload: Workload, plan: Plan) -> str:
    """Always given, since ttnn drops to LoFi without it. The one class serves both chips."""
    throttle = {"throttle_level": f"ttnn.ThrottleLevel.LEVEL_{plan.throttle_level}"} if plan.throttle_level else {}
    keywords = {
        "math_fidelity": f"ttnn.MathFidelity.{workload.fidelity}",
        "math_approx_mode": workload.math_approx,
        "fp32_dest_acc_en": workload.fp32_acc,
        "packer_l1_acc": workload.packer_l1_acc,
    }
    return call("ttnn.WormholeComputeKernelConfig", [], keywords | throttle)


def _program_keywords(workload: Workload, plan: Plan) -> dict[str, str]:
    """The config, and the activation where the config has no place for it."""
    activation = _ACTIVATIONS[workload.activation]
    activated = workload.activation is not Activation.NONE
    if plan.family is Family.MINIMAL:
        return {"config": _minimal_config(plan)} | ({"fused_activation": activation} if activated else {})
    separate = {"activation": activation} if activated else {}
    if plan.family is Family.MULTICORE:
        return separate
    class_name, fields = _program_config(plan, activation)
    return {"program_config": call(f"ttnn.{class_name}", [], fields)} | (
        {} if "fused_activation" in fields else separate
    )


def _program_config(plan: Plan, activation: str) -> tuple[str, Mapping[str, object]]:
    split = {"in0_block_w": plan.in0_block_w, "per_core_M": plan.per_core_m, "per_core_N": plan.per_core_n}
    if plan.family is Family.DRAM_SHARDED:
        workers = {"num_workers_per_dram_bank": plan.workers_per_bank} if plan.workers_per_bank > 1 else {}
        fields = {**split, "fused_activation": activation, **workers}
        return "MatmulMultiCoreReuseMultiCastDRAMShardedProgramConfig", fields
    placed = {"compute_with_storage_grid_size": (plan.grid_x, plan.grid_y), **split}
    subblock = {"out_subblock_h": plan.subblock_h, "out_subblock_w": plan.subblock_w}
    if plan.family is Family.REUSE:
        return "MatmulMultiCoreReuseProgramConfig", {**placed, **subblock}
    blocked = {**placed, "out_block_h": plan.out_block_h, "out_block_w": plan.out_block_w, **subblock}
    fused = {"fuse_batch": plan.fuse_batch, "fused_activation": activation}
    if plan.family is Family.MCAST_2D:
        fields = {**blocked, "transpose_mcast": plan.transpose_mcast, **fused}
        return "MatmulMultiCoreReuseMultiCastProgramConfig", fields
    fields = {**blocked, "mcast_in0": plan.family is Family.MCAST_1D_IN0, **fused}
    return "MatmulMultiCoreReuseMultiCast1DProgramConfig", fields


def _minimal_config(plan: Plan) -> str:
    fields = {
        "compute_with_storage_grid_size": f"ttnn.CoreCoord({plan.grid_x}, {plan.grid_y})",
        "M_block_size": plan.out_block_h,
        "K_block_size": plan.in0_block_w,
        "N_block_size": plan.out_block_w,
        "subblock_h": plan.subblock_h,
        "subblock_w": plan.subblock_w,
    }
    return call("ttnn.MinimalMatmulConfig", [], fields)
