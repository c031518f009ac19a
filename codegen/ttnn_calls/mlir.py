"""A plan as the attributes that tt-mlir gives a `ttnn.matmul`. The reader of pasted text shares these names."""

from collections.abc import Mapping

from codegen.ttnn_calls.call import config_activation, config_fields
from codegen.ttnn_calls.spellings import COMPUTE_SWITCHES, SPELLINGS
from cost_models.families.common.case import Case
from cost_models.vocabulary import Activation, Grid

MLIR_CLASSES = {
    "MatmulMultiCoreReuseProgramConfig": "matmul_multi_core_reuse_program_config",
    "MatmulMultiCoreReuseMultiCastProgramConfig": "matmul_multi_core_reuse_multi_cast_program_config",
    "MatmulMultiCoreReuseMultiCast1DProgramConfig": "matmul_multi_core_reuse_multi_cast_1d_program_config",
    "MatmulMultiCoreReuseMultiCastDRAMShardedProgramConfig": (
        "matmul_multi_core_reuse_multi_cast_dram_sharded_program_config"
    ),
    "DeviceComputeKernelConfig": "device_compute_kernel_config",
    "UnaryWithParam": "unary_with_param",
    "CoreCoord": "core_coord",
}
MLIR_KEYWORDS = {
    "per_core_M": "per_core_m",
    "per_core_N": "per_core_n",
    "program_config": "matmul_program_config",
    "compute_kernel_config": "compute_config",
}

_ORDER = (
    *("compute_with_storage_grid_size", "in0_block_w", "out_subblock_h", "out_subblock_w", "out_block_h"),
    *("out_block_w", "per_core_M", "per_core_N"),
)
# tt-mlir has no default for these, and demands them of every 1D config.
_NO_GATHER = {
    "gather_in0": False,
    "hop_cores": "#ttnn.core_range_set<>",
    "num_global_cb_receivers": 0,
    "untilize_out": False,
}
_ACTIVATIONS = {
    Activation.RELU: "relu",
    Activation.SILU: "silu",
    Activation.GELU: "gelu, params = [0.0 : f32]",
    Activation.GELU_APPROX: "gelu, params = [1.0 : f32]",
}


def why_no_mlir(case: Case) -> str | None:
    plan = case.plan
    if case.workload.variant:
        return f"tt-mlir's config is for a plain matmul, and this is a {case.workload.variant}"
    if plan.family not in SPELLINGS or SPELLINGS[plan.family].config_class not in MLIR_CLASSES:
        families = (family for family, each in SPELLINGS.items() if each.config_class in MLIR_CLASSES)
        return f"tt-mlir has no config for a {plan.family} plan, only for {', '.join(families)}"
    if case.workload.activation is Activation.GELU_TANH:
        return "tt-mlir's name for gelu_tanh is not known"
    if plan.throttle_level or plan.workers_per_bank > 1:
        return f"tt-mlir's configs have no {'throttle_level' if plan.throttle_level else 'workers_per_bank'}"
    return None


def mlir_attributes(case: Case) -> str:
    """Aliases for the op's `matmul_program_config` and `compute_config`, or a comment on why there are none."""
    if reason := why_no_mlir(case):
        return f"// {reason}\n"
    workload, spelling = case.workload, SPELLINGS[case.plan.family]
    fields = config_fields(case, spelling)
    fields = {name: fields[name] for name in _ORDER if name in fields} | fields | (_NO_GATHER if spelling.marks else {})
    numerics = {keyword: getattr(workload, column) for keyword, (column, _) in COMPUTE_SWITCHES.items()}
    lines = [
        _alias("program_config", spelling.config_class, fields),
        _alias("compute_kernel_config", "DeviceComputeKernelConfig", {"math_fidelity": workload.fidelity} | numerics),
    ]
    if config_activation(case, spelling) is not workload.activation:
        lines.append(f'// This config applies no activation: give the op activation = "{workload.activation}".')
    if case.moves:
        lines.append("// The plan also moves or converts tensors, as its ttnn call shows.")
    return "\n".join([*lines, ""])


def _alias(keyword: str, config_class: str, fields: Mapping[str, object]) -> str:
    entries = [
        f"  {MLIR_KEYWORDS.get(name, name)} = {_spelled(value)}"
        for name, value in fields.items()
        if value is not Activation.NONE
    ]
    return f"#{MLIR_KEYWORDS[keyword]} = #ttnn.{MLIR_CLASSES[config_class]}<\n" + ",\n".join(entries) + "\n>"


def _spelled(value: object) -> str:
    if isinstance(value, Grid):
        return f"#ttnn.core_coord<{value.x}, {value.y}>"
    if isinstance(value, Activation):
        return f"#ttnn.unary_with_param<op_type = {_ACTIVATIONS[value]}>"
    return str(value).lower()
