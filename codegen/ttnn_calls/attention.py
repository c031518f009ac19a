"""A config of attention in ttnn's own words."""

from codegen.ttnn_calls.python_source import call
from cost_models.attention.call import Attention
from cost_models.attention.case import AttentionCase
from cost_models.vocabulary import Grid

ATTENTION_OP = "ttnn.transformer.scaled_dot_product_attention"
CHUNKED_OP = "ttnn.transformer.chunked_scaled_dot_product_attention"
CONFIG_CLASS = "SDPAProgramConfig"


def attention_op(workload: Attention) -> str:
    return CHUNKED_OP if workload.page else ATTENTION_OP


def attention_config(case: AttentionCase) -> dict[str, object]:
    """The keywords of the config that a search chooses."""
    plan = case.plan
    return {
        "compute_with_storage_grid_size": Grid(plan.grid_x, plan.grid_y),
        "q_chunk_size": plan.q_chunk,
        "k_chunk_size": plan.k_chunk,
    }


def attention_snippet(case: AttentionCase) -> str:
    """The config as a statement. The call keeps all its other arguments."""
    workload = case.workload
    fields = {name: tuple(value) if isinstance(value, Grid) else value for name, value in attention_config(case).items()}
    config = call(f"ttnn.{CONFIG_CLASS}", [], fields | {"exp_approx_mode": workload.exp_approx})
    lines = [f"# Pass this to {attention_op(workload)}, and leave its other arguments as they are."]
    if workload.start_step:
        lines.append(f"# It suits every start index that is a multiple of {workload.start_step}.")
    return "\n".join([*lines, f"program_config = {config}", ""])
