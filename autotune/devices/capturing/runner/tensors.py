"""Numbers for the script's device tensors, and the moment at which each is freed."""

import sys
from collections.abc import Iterator
from typing import Any

import ttnn

from .events import Events

WATCHED_FOR_OPS = 256  # a tensor that outlives so many ops is taken to stay until the script frees it by name


def device_tensors(value: Any) -> Iterator[Any]:
    if isinstance(value, ttnn.Tensor):
        if ttnn.is_tensor_storage_on_device(value) and value.is_allocated():
            yield value
    elif isinstance(value, list | tuple):
        for each in value:
            yield from device_tensors(each)


def _references(objects: list[Any]) -> list[int]:
    return [sys.getrefcount(each) for each in objects]


_ONLY_OURS = _references([object()])[0]


class Tensors:
    """Tensors take no weak references. So recent ones are held, and let go before any op once only we hold them."""

    def __init__(self, events: Events) -> None:
        self._events = events
        self._numbers: dict[int, int] = {}  # by ttnn's tensor_id, which a copy that changes nothing shares
        self._watched: dict[int, tuple[int, list[Any]]] = {}  # by number: the op that last saw it, and its objects

    def is_known(self, tensor: Any) -> bool:
        return tensor.tensor_id in self._numbers

    def number(self, tensor: Any, op: int) -> int:
        if not self.is_known(tensor):
            self._numbers[tensor.tensor_id] = len(self._numbers)
            self._events.write("tensor", _description(tensor))
        number = self._numbers[tensor.tensor_id]
        others = [each for each in self._watched.get(number, (op, []))[1] if each is not tensor]
        self._watched[number] = (op, [*others, tensor])
        return number

    def note_freed(self, number: int) -> None:
        self._watched.pop(number, None)
        self._events.write("freed", number)

    def let_go(self, op: int) -> None:
        """Of those that the script has dropped, and of old ones."""
        for number, (seen, objects) in list(self._watched.items()):
            if max(_references(objects)) == _ONLY_OURS:
                self.note_freed(number)
            elif op - seen > WATCHED_FOR_OPS:
                del self._watched[number]

    def let_go_of_all(self) -> None:
        self._watched.clear()


def _description(tensor: Any) -> dict[str, Any]:
    memory, layout = tensor.memory_config(), tensor.layout.name.lower()
    if layout == "tile" and list(tensor.tile.tile_shape) != [32, 32]:
        layout = "tiles of {}x{}".format(*tensor.tile.tile_shape)
    description = {
        "shape": list(tensor.shape),
        "dtype": tensor.dtype.name.lower(),
        "layout": layout,
        "memory": f"{memory.buffer_type.name}_{memory.memory_layout.name}".lower(),
    }
    if (shards := memory.shard_spec) is not None:
        description["shards"] = {
            "cores": [[each.start.x, each.start.y, each.end.x, each.end.y] for each in shards.grid.ranges()],
            "shape": list(shards.shape),
            "orientation": shards.orientation.name.lower(),
        }
    return description
