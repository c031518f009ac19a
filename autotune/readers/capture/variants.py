"""The cells that make a captured matmul one of the variants."""

import math
from typing import Any

from autotune.readers.capture.recording import Argument, CapturedCall, CapturedSpec, Recording
from codegen.ttnn_calls.spellings import VARIANT_OPS
from cost_models.errors import InputError
from cost_models.vocabulary import Variant

_ADDCMUL_INPUTS = ("scalar", "addcmul_input_tensor1", "addcmul_input_tensor2")
# The arguments that may come by position, and last the bias
OPERANDS = {
    Variant.SPARSE: ("input_tensor_a", "input_tensor_b", "bias"),
    Variant.SPLIT: ("input_tensor", "weight_tensor", "bias_tensor"),
    Variant.ADDCMUL: ("matmul_input_tensor", "matmul_weight_tensor", *_ADDCMUL_INPUTS, "bias_tensor"),
}
# The keywords that are read here, and that no plain matmul has
VARIANT_OPTIONS = ("sparsity", "nnz", "indices", "is_input_a_sparse", "is_input_b_sparse", "chunks", "dim")


def sparse_cells(op: CapturedCall, recording: Recording, a: CapturedSpec, b: CapturedSpec) -> dict[str, Any]:
    """The mask's values are zeros on the mock, so only `nnz` or `indices` can tell how many experts are active."""
    given = recording.form_of(op).keywords
    a_matrices, experts = math.prod(a.shape[:-2]), math.prod(b.shape[:-2])
    a_sparse = bool(given.get("is_input_a_sparse"))
    if a_sparse and a_matrices % experts:
        raise InputError(f"{a_matrices} matrices of A against {experts} experts are not modelled")
    batch = a_matrices // experts if a_sparse else a_matrices
    active: float | None = None
    if "indices" in given:
        active = math.prod(_spec(op, recording, given["indices"]).shape)
    elif isinstance(nnz := given.get("nnz"), int):
        active = nnz / batch
    sides = {"m": a.shape[-2], "k": a.shape[-1], "n": b.shape[-1]}
    return sides | {"batch": batch, "experts": experts, "active_experts": active, "a_sparse": a_sparse}


def last_step_cells(op: CapturedCall, recording: Recording) -> dict[str, Any]:
    """What a variant of minimal_matmul does with its product. A plain matmul has no such cell."""
    if op.name == VARIANT_OPS[Variant.SPLIT]:
        return {"out_chunks": len(op.makes)}
    if op.name == VARIANT_OPS[Variant.ADDCMUL]:
        gate = recording.form_of(op).named(OPERANDS[Variant.ADDCMUL]).get("addcmul_input_tensor2")
        return {"addcmul": True, "gate_dtype": _spec(op, recording, gate).dtype}
    return {}


def _spec(op: CapturedCall, recording: Recording, argument: Argument) -> CapturedSpec:
    if (number := op.tensor(argument)) is None:
        raise InputError("one of its operands is not on the device")
    return recording.spec_of(number)
