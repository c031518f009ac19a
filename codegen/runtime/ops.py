"""The ttnn ops that are routed: how to read their arguments, and how to make an entry's call."""

import functools
import re
import sys
import threading
import types
from collections.abc import Callable
from typing import Any, NamedTuple

import ttnn

from codegen.runtime.signatures import (
    TILE_SIDE,
    CallSignature,
    ComputeSettings,
    Operand,
    ReadyCall,
    TunedEntry,
    matrices,
    tiles,
)


class RoutedOp(NamedTuple):
    """The arguments of one ttnn op, by their names."""

    kind: str
    tensors: dict[str, str]  # by role; every op has an "a" and a "b"
    positional: tuple[str, ...]  # the arguments that may come by position
    passed_on: tuple[str, ...] = ()  # arguments that no pick depends on, which the tuned call gets as they are
    config: str = "program_config"
    activation: str = "activation"
    compute: ComputeSettings | None = None  # what a call without one gets; None where only ttnn can tell
    output_lies_as_a: bool = False  # without a memory_config; otherwise it goes to DRAM
    defaults: tuple[tuple[str, Any], ...] = ()  # the options that are set where a call leaves them out


_FACTORS = {"a": "input_tensor_a", "b": "input_tensor_b"}
_MINIMAL = RoutedOp(
    "matmul",
    {"a": "input_tensor", "b": "weight_tensor", "bias": "bias_tensor"},
    ("input_tensor", "weight_tensor", "bias_tensor"),
    config="config",
    activation="fused_activation",
    compute=ComputeSettings("HiFi2", math_approx=False, fp32_acc=True, packer_l1_acc=True),
    output_lies_as_a=True,
)
_ADDCMUL_INPUTS = ("matmul_input_tensor", "matmul_weight_tensor", "scalar", "addcmul_input_tensor1")
_QKV = {"a": "input_tensor_q", "b": "input_tensor_k", "v": "input_tensor_v"}
_ATTENTION = RoutedOp(
    "attention",
    _QKV,
    tuple(_QKV.values()),
    passed_on=("scale", "output_concat_heads"),
    compute=ComputeSettings("HiFi2", math_approx=False, fp32_acc=False, packer_l1_acc=False),
    defaults=(("is_causal", True),),
)
# A tuned call of any kind but "matmul" is the model's own call, with another config.
OPS = {
    "ttnn.matmul": RoutedOp("matmul", _FACTORS, tuple(_FACTORS.values())),
    "ttnn.linear": RoutedOp("matmul", _FACTORS | {"bias": "bias"}, tuple(_FACTORS.values())),
    "ttnn.experimental.minimal_matmul": _MINIMAL,
    "ttnn.experimental.minimal_matmul_split": _MINIMAL._replace(
        kind="minimal_matmul_split", positional=_MINIMAL.positional[:2], passed_on=("dim",), defaults=(("chunks", 3),)
    ),
    "ttnn.experimental.dit_minimal_matmul_addcmul_fused": _MINIMAL._replace(
        kind="dit_minimal_matmul_addcmul_fused",
        tensors={"a": _ADDCMUL_INPUTS[0], "b": _ADDCMUL_INPUTS[1], "bias": "bias_tensor"},
        positional=(*_ADDCMUL_INPUTS, "addcmul_input_tensor2", "bias_tensor"),
        passed_on=_ADDCMUL_INPUTS[2:],
    ),
    "ttnn.sparse_matmul": RoutedOp(
        "sparse_matmul", _FACTORS, tuple(_FACTORS.values()), ("sparsity", "nnz", "indices", "is_input_b_sparse")
    ),
    "ttnn.transformer.scaled_dot_product_attention": _ATTENTION,
    "ttnn.transformer.chunked_scaled_dot_product_attention": _ATTENTION._replace(
        kind="chunked attention",
        positional=(*_ATTENTION.positional, "page_table_tensor", "chunk_start_idx"),
        passed_on=("scale", "page_table_tensor", "chunk_start_idx"),
        defaults=(),
    ),
}
ACTIVATIONS: dict[str, tuple[Any, ...]] = {  # ttnn's UnaryOpType, and its parameter
    "relu": ("RELU",),
    "silu": ("SILU",),
    "gelu": ("GELU", 0.0),
    "gelu_approx": ("GELU", 1.0),
    "gelu_tanh": ("GELU_TANH",),
}
_UNTUNED_CONFIG_FIELDS = ("untilize_out", "gather_in0", "allowed_worker_cores", "sub_core_grids")
_COMPUTE_SWITCHES = ("math_approx_mode", "fp32_dest_acc_en", "packer_l1_acc")

# The op objects that this release has, and the functions inside them as they are before any routing.
TTNN_OPS = {op.__name__: op for op in ttnn.decorators.REGISTERED_OPERATIONS if op.__name__ in OPS}
UNROUTED = {name: getattr(op.function, "unrouted", op.function) for name, op in TTNN_OPS.items()}


class UntunableError(Exception):
    """The call has something that no entry can have."""


def read_call(op: RoutedOp, arguments: dict[str, Any], stored: Callable[[Any], Operand]) -> CallSignature:
    """What ttnn would run for these arguments, none of which is None. `stored` describes each tensor."""
    left = dict(op.defaults) | {name: value for name, value in arguments.items() if name not in op.passed_on}
    held = {role: left.pop(name) for role, name in op.tensors.items() if name in left}
    for tensor in held.values():
        require_plain_tiles(tensor)
    tensors = {role: stored(tensor) for role, tensor in held.items()}
    a, b = tensors["a"], tensors["b"]
    if min(len(a.shape), len(b.shape)) < 2:
        raise UntunableError("an operand is a vector")
    config, core_grid = left.pop(op.config, None), left.pop("core_grid", None)
    activations = [each for each in (left.pop(op.activation, None), getattr(config, "fused_activation", None)) if each]
    if len(activations) > 1:
        raise UntunableError("it has two activations")
    dtype = left.pop("dtype", a.dtype)
    memory_config = left.pop("memory_config", a.memory_config if op.output_lies_as_a else ttnn.DRAM_MEMORY_CONFIG)
    if "compute_kernel_config" in left:
        compute = compute_settings(left.pop("compute_kernel_config"))
    else:
        compute = op.compute or _default_compute(held["a"].device(), a, b, dtype, bool(config or core_grid))
    if "v" in tensors:  # no config of attention depends on the other switches, and the tuned call keeps them
        compute = compute._replace(math_approx=False, packer_l1_acc=False)
        left["exact_exp"] = getattr(config, "exp_approx_mode", None) is False
    if "output_tile" in left and _is_plain(left["output_tile"]):
        del left["output_tile"]
    left |= {name: getattr(config, name, None) for name in _UNTUNED_CONFIG_FIELDS}
    options = frozenset((name, _plain_value(value)) for name, value in left.items() if _is_set(value))
    return CallSignature(op.kind, tensors, dtype, memory_config, compute, activation_name(*activations), options)


def own_config(op: RoutedOp, arguments: dict[str, Any]) -> dict[str, Any]:
    """The call's program config or core_grid, in the form of `TunedEntry.config`."""
    if (config := arguments.get(op.config)) is not None:
        fields = {name: _plain_value(getattr(config, name)) for name in properties(type(config))}
        return {"kind": type(config).__name__, **fields}
    if (grid := arguments.get("core_grid")) is not None:
        return {"kind": "core_grid", "x": grid.x, "y": grid.y}
    return {"kind": f"no {op.config}"}


def properties(kind: type) -> list[str]:
    return [name for name, member in vars(kind).items() if isinstance(member, property)]


def _plain_value(value: Any) -> Any:
    if isinstance(value, ttnn.CoreCoord):
        return value.x, value.y
    if isinstance(value, ttnn.Tensor):
        return value.dtype.name
    return value if isinstance(value, int | float | str) else type(value).__name__


def _is_set(value: Any) -> bool:
    return (
        len(value) > 0
        if isinstance(value, list | tuple)
        else value is not None and not (isinstance(value, int) and value == 0)
    )


def _is_plain(tile: Any) -> bool:
    is_transposed = tile.transpose_within_face or tile.transpose_of_faces
    return tuple(tile.tile_shape) == (TILE_SIDE, TILE_SIDE) and not is_transposed


def require_plain_tiles(tensor: Any) -> None:
    """Refuse a tensor whose spec has anything that an Operand leaves out."""
    if not ttnn.is_tensor_storage_on_device(tensor):
        raise UntunableError("a tensor is on the host")
    if tensor.layout != ttnn.TILE_LAYOUT or not _is_plain(tensor.tile):
        raise UntunableError("a tensor is not in plain tiles of 32x32")
    batches, rows, columns = matrices(tuple(tensor.shape))
    if tensor.volume() != batches * tiles(rows) * tiles(columns) * TILE_SIDE**2:
        raise UntunableError("a tensor is padded beyond its last tiles")
    if hasattr(tensor, "is_per_core_allocated") and tensor.is_per_core_allocated():
        raise UntunableError("a tensor has another address on each core")


def compute_settings(config: Any) -> ComputeSettings:
    approx, fp32_acc, packer_l1_acc = (getattr(config, name) for name in _COMPUTE_SWITCHES)
    fidelity, throttle_level = config.math_fidelity.name, config.throttle_level.value
    return ComputeSettings(fidelity, approx, fp32_acc, packer_l1_acc, throttle_level, config.dst_full_sync_en)


def _default_compute(device: Any, a: Operand, b: Operand, dtype: Any, has_config: bool) -> ComputeSettings:
    """Ask ttnn for its default numerics. They depend on the release, the formats, and whether there is a config."""
    tile, memory = ttnn.Shape([TILE_SIDE, TILE_SIDE]), ttnn.DRAM_MEMORY_CONFIG
    inputs = [ttnn.allocate_tensor_on_device(tile, each.dtype, ttnn.TILE_LAYOUT, device, memory) for each in (a, b)]
    parameters = ttnn.MatmulParams()
    parameters.output_dtype = dtype
    if has_config:
        parameters.program_config = ttnn.MatmulMultiCoreReuseMultiCastDRAMShardedProgramConfig(
            in0_block_w=1, per_core_M=1, per_core_N=1, fused_activation=None
        )
    return compute_settings(ttnn.create_matmul_attributes(*inputs, parameters, []).compute_kernel_config)


def activation_name(activation: Any = None) -> str:
    """The name for any form that ttnn takes: a name, a UnaryOpType, that with a parameter, or a UnaryWithParam."""
    if activation is None or isinstance(activation, str):
        return activation or "none"
    found = re.search(r"UnaryOpType\W+(\w+)(.*)", repr(activation))
    if found is None:
        raise UntunableError("its activation is not one of ttnn's")
    name = found[1].lower()
    return f"{name}_approx" if name.startswith("gelu") and re.search(r"\b(1|True)\b", found[2]) else name


def entry_call(entry: TunedEntry, activation: str) -> tuple[ReadyCall, dict[str, str]]:
    """The entry's call with that activation, and its keywords for the tensors, by role. No routing sees this call."""
    if entry.kernel:
        return ReadyCall(_launcher(entry), {}), {"a": "a", "b": "b", "bias": "bias"}
    op, tuned, fields = OPS[entry.op], entry.tuned, dict(entry.config)
    keywords = {
        **dict(tuned.options),
        "compute_kernel_config": _compute_config(tuned.compute),
        "dtype": tuned.dtype,
        "memory_config": tuned.memory_config,
    }
    if activation != "none":
        op_type, *parameter = ACTIVATIONS[activation]
        unary = ttnn.UnaryWithParam(getattr(ttnn.UnaryOpType, op_type), *parameter)
        if entry.fuses_activation:
            fields["fused_activation"] = unary
        else:
            keywords[op.activation] = unary
    if tuned.kind != "matmul":
        keywords = {"compute_kernel_config": keywords["compute_kernel_config"]} if tuned.compute.throttle_level else {}
    if fields.get("kind") == "core_grid":
        keywords["core_grid"] = ttnn.CoreGrid(x=fields["x"], y=fields["y"])
    elif fields:
        config_class = getattr(ttnn, fields.pop("kind"))
        grids = {name: ttnn.CoreCoord(*value) for name, value in fields.items() if isinstance(value, tuple)}
        keywords[op.config] = config_class(**fields | grids)
    return ReadyCall(UNROUTED[entry.op], keywords), op.tensors


def _compute_config(compute: ComputeSettings) -> Any:
    """The one class serves both chips."""
    return ttnn.WormholeComputeKernelConfig(
        math_fidelity=getattr(ttnn.MathFidelity, compute.fidelity),
        math_approx_mode=compute.math_approx,
        fp32_dest_acc_en=compute.fp32_acc,
        packer_l1_acc=compute.packer_l1_acc,
        throttle_level=ttnn.ThrottleLevel(compute.throttle_level),
    )


@functools.cache
def _launcher(entry: TunedEntry) -> Callable[..., Any]:
    """A generated kernel's matmul(). Its program holds the addresses of one call at a time."""
    module = types.ModuleType(f"{__name__}_kernel_{id(entry)}")
    sys.modules[module.__name__] = module  # so that Python frees its program at exit, before ttnn goes
    exec(entry.kernel, vars(module))
    lock = threading.Lock()

    def launch(a: Any, b: Any, bias: Any = None) -> Any:
        with lock:
            return module.matmul(a, b, bias)

    return launch
