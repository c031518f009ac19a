"""Hands an observer every op that the script calls, and none that ttnn calls in turn."""

import threading
from collections.abc import Callable
from functools import partial, wraps
from typing import Any, NamedTuple, Protocol

import ttnn

# Ways to use a tensor that are not registered ops. The last three show the script where the tensor lies.
TENSOR_METHODS = (
    *("cpu", "to", "to_torch", "to_torch_with_padded_shape", "to_numpy", "to_list", "item", "__repr__"),
    *("reshape", "extract_shard", "deallocate", "memory_config", "is_sharded", "buffer_address"),
)
FUNCTIONS = ("get_device_tensors", "aggregate_tensor", "get_memory_view", "close_device", "close_mesh_device")


class Call(NamedTuple):
    name: str  # such as "ttnn.experimental.minimal_matmul" or "Tensor.cpu"
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    keywords: dict[str, Any]
    operation: Any = None  # the registered op, if it is one

    def run(self) -> Any:
        return self.function(*self.arguments, **self.keywords)


class Observer(Protocol):
    def run(self, call: Call) -> Any:
        """Make the call, and return its result."""

    def finish(self) -> None:
        """The script has ended."""


def observe(observer: Observer) -> None:
    lock, is_inside = threading.RLock(), False

    def hand_over(call: Call) -> Any:
        nonlocal is_inside
        with lock:
            if is_inside:
                return call.run()
            is_inside = True
            try:
                return observer.run(call)
            finally:
                is_inside = False

    def hooked_operations(original: Any) -> Any:
        def call(self: Any, *arguments: Any, **keywords: Any) -> Any:
            if not self.is_cpp_operation and not getattr(self.function, "__module__", "").startswith("ttnn."):
                return original(self, *arguments, **keywords)  # the script's own function, registered as an op
            return hand_over(Call(self.python_fully_qualified_name, partial(original, self), arguments, keywords, self))

        return call

    def hooked(name: str, original: Any) -> Any:
        return wraps(original)(lambda *arguments, **keywords: hand_over(Call(name, original, arguments, keywords)))

    for kind in (ttnn.decorators.FastOperation, ttnn.decorators.Operation):
        kind.__call__ = hooked_operations(kind.__call__)
    for owner, names in ((ttnn.Tensor, TENSOR_METHODS), (ttnn, FUNCTIONS)):
        for name in names:
            if hasattr(owner, name):
                setattr(owner, name, hooked(f"{owner.__name__}.{name}", getattr(owner, name)))
