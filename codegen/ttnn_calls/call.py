"""A plan as one ttnn call, in Python source."""

from dataclasses import dataclass

from codegen.ttnn_calls.memory import memory_config
from codegen.ttnn_calls.python_source import call
from codegen.ttnn_calls.spellings import ACTIVATION, COMPUTE_SWITCHES, GRID, MATMUL, Spelling, spelling_of
from cost_models.errors import InputError
from cost_models.families.common.case import Case
from cost_models.plans.plan import Plan
from cost_models.problem.workload import Workload
from cost_models.vocabulary import Activation, DataFormat, Grid

DTYPES = {
    DataFormat.FP32: "ttnn.float32",
    DataFormat.BF16: "ttnn.bfloat16",
    DataFormat.BFP8: "ttnn.bfloat8_b",
    DataFormat.BFP4: "ttnn.bfloat4_b",
}
ACTIVATIONS = {
    Activation.NONE: "None",
    Activation.RELU: "ttnn.UnaryWithParam(ttnn.UnaryOpType.RELU)",
    Activation.GELU: "ttnn.UnaryWithParam(ttnn.UnaryOpType.GELU, 0.0)",
    Activation.GELU_APPROX: "ttnn.UnaryWithParam(ttnn.UnaryOpType.GELU, 1.0)",
    Activation.GELU_TANH: "ttnn.UnaryWithParam(ttnn.UnaryOpType.GELU_TANH)",
    Activation.SILU: "ttnn.UnaryWithParam(ttnn.UnaryOpType.SILU)",
}


def dtype_name(dtype: DataFormat) -> str:
    """The name of that member of ttnn.DataType."""
    return DTYPES[dtype].removeprefix("ttnn.").upper()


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
    if workload.variant:
        raise InputError(f"only the config of a {workload.variant} is tuned; run it in your model, with that config")
    spelling = spelling_of(plan.family)
    operation = spelling.operation
    layouts, shapes = case.layouts, stored_shapes(workload)
    transposes = {name: "True" for name in ("transpose_a", "transpose_b") if getattr(workload, name)}
    return TtnnCall(
        op=operation.name_with_bias if workload.bias else operation.name,
        keywords={
            **transposes,
            **_program_keywords(case, spelling),
            "compute_kernel_config": _compute_config(workload, plan),
            "dtype": DTYPES[workload.out_dtype],
            "memory_config": memory_config(layouts.out, with_shards=False),
        },
        bias_keyword=operation.bias if workload.bias else None,
        a_shape=shapes["a"],
        b_shape=shapes["b"],
        bias_shape=shapes.get("bias"),
        a_dtype=DTYPES[workload.a_dtype],
        b_dtype=DTYPES[workload.b_dtype],
        bias_dtype=DTYPES[workload.bias_dtype] if workload.bias else None,
        a_memory_config=memory_config(layouts.a),
        b_memory_config=memory_config(layouts.b),
        bias_memory_config=memory_config(layouts.bias) if workload.bias else None,
    )


def variant_keywords(case: Case) -> dict[str, str]:
    """The arguments that a pick changes in a call of a variant: its config, and any throttle."""
    spelling = spelling_of(case.plan.family)
    config = spelling.operation.config
    throttled = {"compute_kernel_config": _compute_config(case.workload, case.plan)} if case.plan.throttle_level else {}
    return {config: _program_keywords(case, spelling)[config]} | throttled


def stored_shapes(workload: Workload) -> dict[str, tuple[int, ...]]:
    """The shapes of the inputs as they are stored, in elements."""
    m, k, n = workload.m, workload.k, workload.n
    shapes: dict[str, tuple[int, ...]] = {
        "a": (1, workload.stored_batches["a"], *((k, m) if workload.transpose_a else (m, k))),
        "b": (1, workload.stored_batches["b"], *((n, k) if workload.transpose_b else (k, n))),
    }
    return shapes | ({"bias": (1, 1, 1, n)} if workload.bias else {})


def _compute_config(workload: Workload, plan: Plan) -> str:
    """Always given, since ttnn drops to LoFi without it. The one class serves both chips."""
    throttle = {"throttle_level": f"ttnn.ThrottleLevel.LEVEL_{plan.throttle_level}"} if plan.throttle_level else {}
    fidelity = {"math_fidelity": f"ttnn.MathFidelity.{workload.fidelity}"}
    switches = {keyword: getattr(workload, column) for keyword, (column, _) in COMPUTE_SWITCHES.items()}
    return call("ttnn.WormholeComputeKernelConfig", [], fidelity | switches | throttle)


def _program_keywords(case: Case, spelling: Spelling) -> dict[str, str]:
    """The config, and the activation where that is not the config's to apply."""
    activation, operation = case.workload.activation, spelling.operation
    fields = config_fields(case, spelling)
    for keyword, value in fields.items():
        if isinstance(value, Grid):  # only matmul's own configs take a pair for a CoreCoord
            fields[keyword] = tuple(value) if operation is MATMUL else f"ttnn.CoreCoord{tuple(value)}"
        elif isinstance(value, Activation):
            fields[keyword] = ACTIVATIONS[value]
    keywords = {operation.config: call(f"ttnn.{spelling.config_class}", [], fields)} if fields else {}
    is_left = config_activation(case, spelling) is not activation
    return keywords | ({operation.activation: ACTIVATIONS[activation]} if is_left else {})


def config_activation(case: Case, spelling: Spelling) -> Activation:
    """The one that the config applies. Any other is the op's."""
    is_fused = case.flow.fuses_activation and ACTIVATION in spelling.columns.values()
    return case.workload.activation if is_fused else Activation.NONE


def config_fields(case: Case, spelling: Spelling) -> dict[str, object]:
    """The values of the config's keywords."""
    plan = case.plan
    values = vars(plan) | {GRID: Grid(plan.grid_x, plan.grid_y), ACTIVATION: config_activation(case, spelling)}
    fields = {keyword: values[column] for keyword, column in spelling.columns.items()} | dict(spelling.marks)
    return {
        keyword: value
        for keyword, value in fields.items()
        if keyword not in spelling.recent or value != spelling.defaults[keyword]
    }
