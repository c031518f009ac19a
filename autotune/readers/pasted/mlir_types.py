"""What the types of a tt-mlir op say of its tensors: their shapes, formats and memories."""

import math
import re
from typing import NamedTuple

from autotune.readers.pasted.keywords import Reading, memory_of
from cost_models.errors import InputError
from cost_models.vocabulary import DataFormat, Grid, Memory

_FORMATS = {"f32": DataFormat.FP32, "bf16": DataFormat.BF16, "bfp_bf8": DataFormat.BFP8, "bfp_bf4": DataFormat.BFP4}
_OP = re.compile(
    r'("ttnn\.(?:matmul|linear)"\([^()]*\)\s*(?:<\{[^{}]*\}>)?)\s*:\s*\((tensor<[^%]*?>)\s*\)\s*->\s*(tensor<.*)'
)
_LAYOUT_ALIAS = re.compile(r"^[ \t]*(#\w+) *= *(#ttnn\.(?:ttnn_layout|buffer_type)<.*)$", re.MULTILINE)
_TENSOR = re.compile(r"((?:\d{1,9}x)+)(\w*)")
_TILE = re.compile(r"tile<(\d+x\d+), *(\w+)>")
_BUFFER = re.compile(r"#(dram|l1)\b|buffer_type<(dram|l1)>")
_SHARDING = re.compile(r"<(interleaved|\w+_sharded)>")
_SHARD_GRID = re.compile(r"<(\d{1,3})x(\d{1,3})[,>]")


class TensorType(NamedTuple):
    batch: int
    rows: int
    columns: int
    dtype: DataFormat
    memory: Memory | None  # None where its layout is not in the text
    shards: Grid | None  # across and down


def without_types(text: str) -> tuple[str, list[TensorType]]:
    """The rest of the text, and the types of its op's inputs and then of its output."""
    aliases = dict(_LAYOUT_ALIAS.findall(text))
    signatures = {f"{inputs}, {out}" for _, inputs, out in _OP.findall(text)}
    if not signatures:
        return text, []
    if len(signatures) > 1:
        raise InputError("the text holds several matmuls; paste one at a time")
    spelled = re.sub(r"#\w+", lambda name: aliases.get(name[0], name[0]), signatures.pop())
    tensors = [_TENSOR.match(each) for each in spelled.split("tensor<")[1:]]
    if len(tensors) < 3 or not all(tensors):  # they are cut short, or have no fixed shapes
        return text, []
    return _LAYOUT_ALIAS.sub("", _OP.sub(r"\1", text)), [_tensor_type(match) for match in tensors if match]


def read_types(reading: Reading, types: list[TensorType]) -> None:
    """Add their cells. The reading says already which inputs are transposed."""
    a, b, *bias, out = types
    m, k = (a.columns, a.rows) if reading.cells.get("transpose_a") else (a.rows, a.columns)
    n = b.rows if reading.cells.get("transpose_b") else b.columns
    reading.cells |= {"m": m, "k": k, "n": n, "batch": max(a.batch, b.batch), "b_batched": b.batch > 1}
    reading.cells |= {"a_batched": a.batch >= b.batch} | ({"bias_dtype": bias[0].dtype} if bias else {})
    for name, tensor in (("a", a), ("b", b), ("out", out)):
        reading.cells[f"{name}_dtype"] = tensor.dtype
        if tensor.memory:
            reading.cells[f"{name}_memory"] = tensor.memory
        else:
            reading.assumed.append(
                "A layout that the text does not define is taken to be as the flags say, or in DRAM."
            )
    if a.shards and a.memory is Memory.L1_BLOCK_SHARDED:
        reading.cells["a_shard_grid"] = a.shards
    elif a.shards and a.memory and a.memory.is_sharded:
        reading.cells["a_shard_cores"] = a.shards.cores


def _tensor_type(match: re.Match[str]) -> TensorType:
    """The type that follows `tensor<`. A layout's tile has the format in which the tensor is really stored."""
    text = match.string
    *batches, rows, columns = 1, *map(int, match[1].split("x")[:-1])
    tile, element = (_TILE.findall(text) or [("32x32", match[2])])[-1]
    if tile != "32x32" or element not in _FORMATS:
        raise InputError(f"{element} in tiles of {tile} is not modelled; 32x32 tiles of {', '.join(_FORMATS)} are")
    buffer, sharding, grid = _BUFFER.search(text), _SHARDING.search(text), _SHARD_GRID.search(_TILE.sub("", text))
    memory = memory_of(f"{buffer[1] or buffer[2]} {sharding[1]}", "a layout") if buffer and sharding else None
    shards = Grid(int(grid[2]), int(grid[1])) if grid else None
    return TensorType(math.prod(batches), rows, columns, _FORMATS[element], memory, shards)
