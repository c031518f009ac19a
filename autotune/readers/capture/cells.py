"""The table row of one captured call."""

import math
from dataclasses import replace
from functools import lru_cache
from typing import Any

from autotune.readers.capture.recording import Matmul, Op, Recording, Shards, Tensor
from autotune.readers.ttnn_text import ttnn_cells
from autotune.tables.rows import read_workload
from cost_models.errors import InputError
from cost_models.plans.sharding import declared_layout
from cost_models.problem.hardware import Board
from cost_models.vocabulary import MAX_GRID_SIDE, DataFormat, Grid, Memory

MODELLED_KEYWORDS = {
    *("program_config", "config", "core_grid", "activation", "fused_activation", "transpose_a", "transpose_b")
}


def call_cells(op: Op, recording: Recording, board: Board) -> dict[str, Any]:
    """Its workload, its own config, its grid and the L1 that other tensors hold. Or an error that says why not."""
    if op.error:
        raise InputError(f"ttnn refused it ({op.error})")
    if op.matmul is None:
        raise InputError(f"{op.name} is not a plain product of two device tensors, and is not modelled")
    call = op.matmul
    if unknown := sorted(call.settings.keys() - MODELLED_KEYWORDS):
        raise InputError(f"its argument {unknown[0]} is not modelled")
    if not call.numerics or len(op.makes) != 1:
        raise InputError("ttnn ran no matmul kernel for it")
    a, b, out = (recording.tensors[number] for number in (call.a, call.b, op.makes[0]))
    bias = None if call.bias is None else recording.tensors[call.bias]
    board = board.with_overrides(device_grid=call.device_grid)
    cells, own_bytes = _described(
        op.name, tuple(call.settings.items()), call.numerics, board, *map(_bare, (a, b, out, bias))
    )
    return cells | {"device_grid": call.device_grid, "l1_reserved_bytes": _reserved_bytes(call, own_bytes, board)}


def _bare(tensor: Tensor | None) -> Tensor | None:
    return tensor and replace(tensor, freed_before_op=None)


def _reserved_bytes(call: Matmul, own_bytes: int, board: Board) -> int:
    """`worker_l1_size` lessens what is free without using any. Older releases have a few bytes more than we assume."""
    whole = board.l1_bytes - board.chip.l1_system_bytes
    return min(max(call.l1_used_bytes - own_bytes, whole - call.l1_free_bytes - own_bytes, 0), whole)


@lru_cache(maxsize=1024)
def _described(
    op: str,
    settings: tuple[tuple[str, str], ...],
    numerics: str,
    board: Board,
    a: Tensor,
    b: Tensor,
    out: Tensor,
    bias: Tensor | None,
) -> tuple[dict[str, Any], int]:
    """The cells, and the L1 that A and B take of each core."""
    keywords = ", ".join(f"{name}={value}" for name, value in (*settings, ("compute_kernel_config", numerics)))
    cells: dict[str, Any] = ttnn_cells(f"{op}(a, b, {keywords})")
    cells |= _shape_cells(
        a, b, out, transpose_a="transpose_a" in dict(settings), transpose_b="transpose_b" in dict(settings)
    )
    tensors = {"a": a, "b": b, "out": out}
    for name, tensor in tensors.items():
        cells |= {f"{name}_{column}": cell for column, cell in _tensor_cells(tensor, name).items()}
    cells["bias"] = bias is not None
    if bias is not None:
        if math.prod(bias.shape[:-1]) > 1:
            raise InputError(f"its bias has the shape {list(bias.shape)}, and only a single row is modelled")
        cells["bias_dtype"] = _tensor_cells(bias, "bias")["dtype"]
    specs = read_workload(cells).tensors
    layouts = {name: declared_layout(specs[name], board) for name in tensors}
    return cells, sum(int(layouts[name].l1_bytes(specs[name], board)) for name in "ab")


def _shape_cells(a: Tensor, b: Tensor, out: Tensor, *, transpose_a: bool, transpose_b: bool) -> dict[str, object]:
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


def _tensor_cells(tensor: Tensor, name: str) -> dict[str, object]:
    """Without the tensor's prefix."""
    if tensor.layout != "tile":
        raise InputError(f"its tensor {name} is stored as {tensor.layout}, and only tiles of 32x32 are modelled")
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
