"""The tensors in a profile's row, and the row as a device op."""

import re
import reprlib
from collections.abc import Iterator, Mapping
from contextlib import suppress

from cost_models.errors import InputError
from cost_models.ops.device_op import DeviceOp, OpTensor, nearest_memory
from cost_models.vocabulary import TILE_SIDE, tiles_of

MOST_TENSORS = 32  # inputs or outputs of one op
_EXTENT = re.compile(r"([0-9]{1,12})(?:[.,]00?)?(?:\[([0-9]{1,12})\])?")
_THOUSANDS_MARK = re.compile(r"(?<=[0-9])[.,'\u2019\s](?=[0-9]{3}\b)")
_SHARD_SHAPE = re.compile(r"(?:ShardSpec.|shard_spec\W+)grid.{0,2000}?\bshape\W{1,5}([0-9]{1,9})\W+([0-9]{1,9})")
_BLOCK_SHAPE = re.compile(r"\b(?:per_core_M|block_h)=([0-9]{1,7}); ?(?:per_core_N|block_w)=([0-9]{1,7})")

Shard = tuple[int, int]  # its height and width in elements


def looks(cells: Mapping[str, str], tensor: str) -> tuple[str, ...]:
    """All that tells one tensor from another in a profile: its four sides, and its memory."""
    return tuple(cells.get(f"{tensor}_{part}", "") for part in (*"wzyx", "memory"))


def tensors_in(cells: Mapping[str, str], side: str) -> list[str]:
    """The names of a row's inputs or outputs, such as `input_0`."""
    return [f"{side}_{place}" for place in range(MOST_TENSORS) if cells.get(f"{side}_{place}_x")]


def shape_of(cells: Mapping[str, str], tensor: str) -> tuple[int, ...]:
    return tuple(_extent(cells.get(f"{tensor}_{axis}", ""), f"{tensor}_{axis}".upper()) for axis in "wzyx")


def _extent(cell: str, what: str) -> int:
    """The logical size in `32[19]`, unless the tensor is padded by whole tiles, which ttnn then works on too."""
    match = _EXTENT.fullmatch(_THOUSANDS_MARK.sub("", cell))
    if not match:
        raise InputError(f"{what} is {reprlib.repr(cell)}, not a size")
    padded, logical = int(match[1]), int(match[2] or match[1])
    return logical if tiles_of(logical) == tiles_of(padded) else padded


def output_shard(attributes: str) -> Shard | None:
    """A shard of the op's output, from its memory config or else from the blocks of its program config."""
    if found := _SHARD_SHAPE.search(attributes):
        return int(found[1]), int(found[2])
    if found := _BLOCK_SHAPE.search(attributes):
        return int(found[1]) * TILE_SIDE, int(found[2]) * TILE_SIDE
    return None


def device_op_of(cells: Mapping[str, str], shards: Mapping[str, Shard]) -> DeviceOp:
    """`shards` are those that are known of the row's tensors. If a size cannot be read, the op has no tensors."""

    def tensors(side: str) -> Iterator[OpTensor]:
        for name in tensors_in(cells, side):
            memory = nearest_memory(cells.get(f"{name}_memory", ""))
            yield OpTensor(
                shape=shape_of(cells, name),
                dtype=cells.get(f"{name}_datatype", ""),
                is_tiled=cells.get(f"{name}_layout", "").upper() != "ROW_MAJOR",
                memory=memory,
                shard_shape=shards.get(name) if memory.is_sharded else None,
            )

    name, attributes = cells["op_code"], cells["attributes"]
    with suppress(InputError):
        return DeviceOp(name=name, inputs=(*tensors("input"),), outputs=(*tensors("output"),), attributes=attributes)
    return DeviceOp(name=name, attributes=attributes)
