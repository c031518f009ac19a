"""A config of attention in ttnn's own words: as code to paste, and as an entry of the tuned module."""

from dataclasses import dataclass

from codegen.ttnn_calls.call import DTYPES, dtype_name
from codegen.ttnn_calls.memory import memory_config
from codegen.ttnn_calls.python_source import call
from cost_models.attention.call import Attention
from cost_models.attention.case import AttentionCase
from cost_models.attention.rules import judge, unsafe_releases
from cost_models.plans.layouts import INTERLEAVED
from cost_models.problem.hardware import Board
from cost_models.problem.releases import runs_of_releases
from cost_models.vocabulary import DataFormat, Grid, Memory

ATTENTION_OP = "ttnn.transformer.scaled_dot_product_attention"
CHUNKED_OP = "ttnn.transformer.chunked_scaled_dot_product_attention"
CONFIG_CLASS = "SDPAProgramConfig"
# The error is not modelled. Other chunks round their sums elsewhere, which moves the result by a few per cent.
TOLERANCE = 0.1


@dataclass(frozen=True, kw_only=True)
class AttentionEntry:
    """A pick, which serves only the calls that have the config that it was chosen to replace."""

    names: tuple[str, ...]
    case: AttentionCase
    replaces: AttentionCase
    predicted_ns: float
    kept: str = ""  # why the model's own call is left alone, which is no miss

    @property
    def board(self) -> Board:
        return self.case.board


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


def _plain_config(case: AttentionCase) -> dict[str, object]:
    return {name: tuple(value) if isinstance(value, Grid) else value for name, value in attention_config(case).items()}


def attention_snippet(case: AttentionCase) -> str:
    """The config as a statement. The call keeps all its other arguments."""
    workload = case.workload
    config = call(f"ttnn.{CONFIG_CLASS}", [], _plain_config(case) | {"exp_approx_mode": workload.exp_approx})
    lines = [f"# Pass this to {attention_op(workload)}, and leave its other arguments as they are."]
    if workload.start_step:
        lines.append(f"# It suits every start index that is a multiple of {workload.start_step}.")
    return "\n".join([*lines, f"program_config = {config}", ""])


def attention_entry_fields(entry: AttentionEntry) -> dict[str, str]:
    """The source of the fields of a `TunedEntry` that are particular to attention."""
    case, own = entry.case, entry.replaces
    own_config = {"kind": "no program_config"} if own.is_default else {"kind": CONFIG_CLASS, **_plain_config(own)}
    fields = {"tuned": _signature_source(case.workload), "own_configs": ascii((own_config,))}
    if entry.kept:
        return fields
    config = {"kind": CONFIG_CLASS, **_plain_config(case), "exp_approx_mode": case.workload.exp_approx}
    running = {
        "op": attention_op(case.workload),
        "config": config,
        "tolerance": TOLERANCE,
        "unsafe": runs_of_releases(unsafe_releases(case)),
        "warnings": tuple(f"{name}: {message}" for name, message in judge(case).warnings),
    }
    return fields | {name: ascii(value) for name, value in running.items() if value}


def _signature_source(workload: Attention) -> str:
    def placed(memory: Memory) -> str:
        return memory_config(INTERLEAVED[memory])

    q_shape = workload.batch, workload.heads, workload.q_len, workload.head_dim
    kv_shape = workload.batch, workload.kv_heads, workload.page or workload.kv_len, workload.head_dim
    q = call("Operand", [q_shape, DTYPES[workload.q_dtype], placed(workload.q_memory)], {})
    kv = call("Operand", [kv_shape, DTYPES[workload.kv_dtype], placed(workload.kv_memory)], {})
    options = {
        "is_causal": workload.causal and not workload.page,
        "sliding_window_size": workload.window,
        "attn_mask": workload.mask_dtype and dtype_name(workload.mask_dtype),
        "attention_sink": workload.sink and dtype_name(DataFormat.BF16),
        "chunk_start_idx_tensor": workload.start_is_tensor and "INT32",
        "exact_exp": not workload.exp_approx,
    }
    switches = {"math_approx": False, "fp32_acc": workload.fp32_acc, "packer_l1_acc": False}
    fields = {
        "tensors": call("dict", [], {"a": q, "b": kv, "v": kv}),
        "dtype": DTYPES[workload.q_dtype],
        "memory_config": placed(workload.out_memory),
        "compute": call("ComputeSettings", [f"'{workload.fidelity}'"], switches),
        "options": f"frozenset({[(name, value) for name, value in options.items() if value]})",
    }
    return call("CallSignature", [ascii("chunked attention" if workload.page else "attention")], fields)
