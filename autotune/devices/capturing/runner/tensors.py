"""Numbers for the script's device tensors, and the moment at which each is freed."""

import math
import sys
from collections.abc import Iterator
from typing import Any

import ttnn

from .events import Events, Numbering

WATCHED_FOR_OPS = 256  # a tensor that outlives so many ops is taken to stay until the script frees it by name
ALLOCATIONS = {"is_per_core_allocated": "an address for each core", "is_range_lockstep_allocated": "lockstep ranges"}


def is_on_device(value: Any) -> bool:
    return isinstance(value, ttnn.Tensor) and ttnn.is_tensor_storage_on_device(value) and value.is_allocated()


def device_tensors(value: Any) -> Iterator[Any]:
    if is_on_device(value):
        yield value
    elif isinstance(value, list | tuple):
        for each in value:
            yield from device_tensors(each)


def _references(objects: list[Any]) -> list[int]:
    return [sys.getrefcount(each) for each in objects]


_ONLY_OURS = _references([object()])[0]


class TensorNumbers:
    """Tensors take no weak references. So recent ones are held, and let go before any op once only we hold them."""

    def __init__(self, events: Events, specs: Numbering) -> None:
        self._events, self._specs = events, specs
        self.spec_numbers: list[int] = []  # by a tensor's number
        self._numbers: dict[int, int] = {}  # by ttnn's tensor_id, which a copy that changes nothing shares
        self._watched: dict[int, tuple[int, list[Any]]] = {}  # by number: the op that last saw it, and its objects

    def is_known(self, tensor: Any) -> bool:
        return tensor.tensor_id in self._numbers

    def number(self, tensor: Any, op: int) -> int:
        if not self.is_known(tensor):
            self._numbers[tensor.tensor_id] = len(self._numbers)
            self.spec_numbers.append(self._specs.number(_spec(tensor)))
            self._events.write("tensor", {"spec": self.spec_numbers[-1]})
        number = self._numbers[tensor.tensor_id]
        others = [each for each in self._watched.get(number, (op, []))[1] if each is not tensor]
        self._watched[number] = (op, [*others, tensor])
        return number

    def note_freed(self, number: int) -> None:
        self._watched.pop(number, None)
        self._events.write("freed", number)

    def let_go(self, op: int) -> None:
        """Stop holding the tensors that the script has dropped, and old ones."""
        for number, (seen, objects) in list(self._watched.items()):
            if max(_references(objects)) == _ONLY_OURS:
                self.note_freed(number)
            elif op - seen > WATCHED_FOR_OPS:
                del self._watched[number]

    def let_go_of_all(self) -> None:
        self._watched.clear()


def rectangles(cores: Any) -> list[list[int]]:
    return [[each.start.x, each.start.y, each.end.x, each.end.y] for each in cores.ranges()]


def memory_fields(memory: Any) -> dict[str, Any]:
    fields: dict[str, Any] = {"memory": f"{memory.buffer_type.name}_{memory.memory_layout.name}".lower()}
    if (shards := memory.shard_spec) is not None:
        orientation = shards.orientation.name.lower()
        fields["shards"] = {"cores": rectangles(shards.grid), "shape": list(shards.shape), "orientation": orientation}
    return fields


def _spec(tensor: Any) -> dict[str, Any]:
    spec = {"shape": list(tensor.shape), "dtype": tensor.dtype.name.lower(), "layout": tensor.layout.name.lower()}
    spec |= memory_fields(tensor.memory_config())
    if oddities := list(_oddities(tensor)):
        spec["oddities"] = oddities
    return spec


def _oddities(tensor: Any) -> Iterator[str]:
    """The other fields of a tensor's spec, where they are not as usual."""
    for question, oddity in ALLOCATIONS.items():
        if hasattr(tensor, question) and getattr(tensor, question)():
            yield oddity
    if tensor.layout != ttnn.TILE_LAYOUT:
        return
    tile = tensor.tile
    if list(tile.tile_shape) != [32, 32]:
        yield "tiles of {}x{}".format(*tile.tile_shape)
        return
    if list(tile.face_shape) != [16, 16]:
        yield "faces of {}x{}".format(*tile.face_shape)
    if tile.transpose_of_faces or tile.transpose_within_face:
        yield "transposed tiles"
    padded: list[int] = [1, 1, *tensor.padded_shape]
    whole_tiles: list[int] = [1, 1, *tensor.shape]
    whole_tiles[-2:] = (math.ceil(side / 32) * 32 for side in whole_tiles[-2:])
    if math.prod(padded) > math.prod(whole_tiles):
        yield "padding beyond whole tiles"
