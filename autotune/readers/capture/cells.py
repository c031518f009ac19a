"""The table row of one captured matmul."""

import math
from typing import Any, NamedTuple

from autotune.readers.capture.configs import compute_cells, config_cells
from autotune.readers.capture.recording import CapturedCall, CapturedSpec, ChipState, Recording, Shards
from autotune.readers.capture.variants import OPERANDS, VARIANT_OPTIONS, last_step_cells, sparse_cells
from autotune.tables.rows import read_workload
from codegen.ttnn_calls.spellings import MATMUL, MINIMAL_MATMUL, VARIANT_OPS, Operation, spelling_of
from cost_models.errors import InputError
from cost_models.plans.sharding import declared_layout
from cost_models.problem.hardware import Board
from cost_models.vocabulary import MAX_GRID_SIDE, DataFormat, Grid, Memory, Variant

# Each op that is modelled, with the names of the arguments that may come by position: A, B, any others, and the bias.
MATMULS: dict[str, tuple[Operation, tuple[str, ...]]] = {
    "ttnn.matmul": (MATMUL, ("input_tensor_a", "input_tensor_b", "bias")),
    "ttnn.linear": (MATMUL, ("input_tensor_a", "input_tensor_b", "bias")),
    "ttnn.experimental.minimal_matmul": (MINIMAL_MATMUL, ("input_tensor", "weight_tensor", "bias_tensor")),
}
MATMULS |= {VARIANT_OPS[variant]: (spelling_of(variant.family).operation, names) for variant, names in OPERANDS.items()}


class MatmulTensors(NamedTuple):
    """The numbers of a matmul's tensors."""

    a: int
    b: int
    out: int
    bias: int | None


def matmul_tensors(op: CapturedCall, recording: Recording) -> MatmulTensors:
    """Raises an error that says why, unless the call is a plain product."""
    if op.name not in MATMULS:
        raise InputError(f"{op.name} is not a plain product of two device tensors, and is not modelled")
    names = MATMULS[op.name][1]
    given = recording.form_of(op).named(names)
    a, b, bias = (op.tensor(given.get(name)) for name in (*names[:2], names[-1]))
    if a is None or b is None or (bias is None and names[-1] in given) or op.chip is None:
        raise InputError("one of its operands is not on the device")
    if not op.makes:
        raise InputError("it writes into a tensor that it is given, as with optional_output_tensor")
    return MatmulTensors(a, b, op.makes[0], bias)


def matmul_cells(op: CapturedCall, recording: Recording, board: Board) -> tuple[dict[str, Any], int]:
    """The call's workload and its own config, and the L1 that A and B take of each core.

    Both are the same for all calls of one form, on tensors of the same specs.
    """
    numbers, form = matmul_tensors(op, recording), recording.form_of(op)
    operation, names = MATMULS[op.name]
    if len(form.arguments) > len(names):
        raise InputError("its options come by position, and only keywords are modelled")
    options = {name: value for name, value in form.keywords.items() if name not in (*names, *VARIANT_OPTIONS)}
    cells = config_cells(options, operation)
    cells |= compute_cells(form)
    tensors = {name: recording.spec_of(getattr(numbers, name)) for name in ("a", "b", "out")}
    if op.name == VARIANT_OPS[Variant.SPARSE]:
        cells |= sparse_cells(op, recording, tensors["a"], tensors["b"])
    else:
        cells |= _shape_cells(*tensors.values(), transpose_a="transpose_a" in cells, transpose_b="transpose_b" in cells)
        cells |= last_step_cells(op, recording)
    for name, tensor in tensors.items():
        cells |= {f"{name}_{column}": cell for column, cell in tensor_cells(tensor, name).items()}
    cells["bias"] = numbers.bias is not None
    if numbers.bias is not None:
        bias = recording.spec_of(numbers.bias)
        if math.prod(bias.shape[:-1]) > 1:
            raise InputError(f"its bias has the shape {list(bias.shape)}, and only a single row is modelled")
        cells["bias_dtype"] = tensor_cells(bias, "bias")["dtype"]
    specs = read_workload(cells).stored_tensors
    return cells, sum(int(declared_layout(specs[name], board).l1_bytes(specs[name], board)) for name in "ab")


def reserved_bytes(chip: ChipState, own_bytes: int, board: Board) -> int:
    """The L1 that other tensors hold of each core, where the call's own inputs take `own_bytes`.

    `worker_l1_size` lessens what is free without using any. Older releases have a few bytes more than we assume.
    """
    whole = board.l1_bytes - board.chip.l1_system_bytes
    return min(max(chip.l1_used_bytes - own_bytes, whole - chip.l1_free_bytes - own_bytes, 0), whole)


def _shape_cells(
    a: CapturedSpec, b: CapturedSpec, out: CapturedSpec, *, transpose_a: bool, transpose_b: bool
) -> dict[str, object]:
    if min(len(a.shape), len(b.shape)) < 2:
        raise InputError("a product with a vector is not modelled")
    m, k = a.shape[-2:][:: -1 if transpose_a else 1]
    a_batches, b_batches, batch = (math.prod(tensor.shape[:-2]) for tensor in (a, b, out))
    if {a_batches, b_batches} - {1, batch} or batch not in (a_batches, b_batches):
        raise InputError(f"{a_batches} batches of A against {b_batches} of B are not modelled")
    return {
        "m": m,
        "k": k,
        "n": b.shape[-2 if transpose_b else -1],
        "batch": batch,
        "a_batched": a_batches == batch,
        "b_batched": b_batches > 1,
    }


def tensor_cells(tensor: CapturedSpec, name: str) -> dict[str, object]:
    """A tensor's columns, without its prefix."""
    if tensor.layout != "tile":
        raise InputError(f"its tensor {name} is stored as {tensor.layout}, and only tiles of 32x32 are modelled")
    if tensor.oddities:
        raise InputError(f"its tensor {name} has {tensor.oddities[0]}, which is not modelled")
    if tensor.memory not in set(Memory):
        raise InputError(f"its tensor {name} is {tensor.memory}, which is not modelled")
    cells: dict[str, object] = {"dtype": DataFormat.parse(tensor.dtype, f"{name}_dtype"), "memory": tensor.memory}
    return cells | (_shard_cells(tensor.shards, name) if tensor.shards else {})


def _shard_cells(shards: Shards, name: str) -> dict[str, object]:
    """A table can state the first so many cores of a rectangle that starts at core (0, 0)."""
    cores = {
        (x, y)
        for left, top, right, bottom in shards.cores
        for x in range(left, min(right, MAX_GRID_SIDE) + 1)
        for y in range(top, min(bottom, MAX_GRID_SIDE) + 1)
    }
    grid = Grid(*(max((core[axis] for core in cores), default=0) + 1 for axis in (0, 1)))
    places = {x * grid.y + y if shards.orientation == "col_major" else y * grid.x + x for x, y in cores}
    if places != set(range(len(cores))):
        raise InputError(f"the shards of its tensor {name} do not fill the cores in order from (0, 0), as is modelled")
    return {
        "shard_cores": None if len(cores) == grid.cores else len(cores),
        "shard_grid": str(grid),
        "shard_orientation": shards.orientation,
        "shard_shape": "{}x{}".format(*shards.shape),
    }
