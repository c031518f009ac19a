"""The variants of matmul in a profile: `sparse_matmul`, and the two that change what `minimal_matmul` writes."""

import math
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from autotune.readers.profiler.tensors import device_op_of, shape_of, tensors_in
from cost_models.errors import InputError

_OWN_ATTRIBUTE = re.compile(
    r"'(?:chunks|fused_ternary_scalar|nnz|is_input_[ab]_sparse|use_indices)': '[^']*'(?:[;,] )?"
)


class PlainMatmul(NamedTuple):
    """A row as that of the plain matmul inside it, and the table's cells that make it the variant again."""

    cells: dict[str, str]
    variant_cells: dict[str, Any]


def plain_matmul_of(cells: Mapping[str, str]) -> PlainMatmul:
    op, inputs = device_op_of(cells, {}), tensors_in(cells, "input")
    plain = {**cells, "attributes": _OWN_ATTRIBUTE.sub("", cells["attributes"])}
    if op.short_name == "SparseMatmul":
        return _sparse(plain, op.number("nnz"), a_sparse=op.is_set("is_input_a_sparse"))
    if (chunks := op.number("chunks") or 1) > 1:
        plain |= {"op_code": "MinimalMatmul", "output_0_x": cells.get("input_1_x", "")}
        return PlainMatmul(plain, {"out_chunks": chunks})
    if op.word("fused_ternary_scalar") and len(inputs) > 3:  # its last two inputs are the residual and the gate
        plain |= {f"{name}_x": "" for name in inputs[-2:]}
        return PlainMatmul(plain, {"addcmul": True, "gate_dtype": cells.get(f"{inputs[-1]}_datatype")})
    return PlainMatmul(plain, {})


def _sparse(cells: dict[str, str], nnz: int | None, *, a_sparse: bool) -> PlainMatmul:
    """The third input is the mask. Only `nnz` tells how many experts were active."""
    a_matrices, experts = (math.prod(shape_of(cells, name)[:2]) for name in ("input_0", "input_1"))
    if not experts or (a_sparse and a_matrices % experts) or not (batch := a_matrices // (experts if a_sparse else 1)):
        raise InputError(f"{a_matrices} matrices of A against {experts} experts are not modelled")
    single = {f"input_{place}_{axis}": "1" for place in (0, 1) for axis in "wz"}
    variant = {"batch": batch, "experts": experts, "active_experts": nnz / batch if nnz else None, "a_sparse": a_sparse}
    return PlainMatmul(cells | single | {"op_code": "Matmul", "input_2_x": "", "input_3_x": ""}, variant)
