"""Hands an observer every call that the script makes of ttnn, and none that ttnn makes in turn."""

import os
import threading
from collections.abc import Callable
from functools import wraps
from typing import Any, NamedTuple

import ttnn

# Ways to use a tensor that are not registered ops. The last four show the script where the tensor lies.
TENSOR_METHODS = (
    *("cpu", "to", "to_torch", "to_torch_with_padded_shape", "to_numpy", "to_list", "item", "__repr__", "reshape"),
    *("extract_shard", "deallocate", "memory_config", "is_sharded", "buffer_address", "buffer_page_size"),
)
FUNCTIONS = ("get_device_tensors", "aggregate_tensor", "get_memory_view", "close_device", "close_mesh_device")


class ScriptCall(NamedTuple):
    """A call that the script is about to make."""

    name: str  # such as "ttnn.experimental.minimal_matmul" or "Tensor.cpu"
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    keywords: dict[str, Any]
    is_compiled: bool  # it is an op in C++, so its text arguments are ttnn's words and never the user's

    def run(self) -> Any:
        return self.function(*self.arguments, **self.keywords)


Observer = Callable[[ScriptCall], Any]  # makes the call, and returns its result


class Hooks:
    """Lets one thread at a time call ttnn. A forked child gets an observer of its own."""

    def __init__(self, new_observer: Callable[[], Observer]) -> None:
        self._new_observer = new_observer
        self._observers: list[Observer] = []  # a parent's stays, since it holds tensors that are not the child's
        self._begin()
        os.register_at_fork(after_in_child=self._begin)

    def _begin(self) -> None:
        self._lock, self._is_inside = threading.RLock(), False
        self._observers.append(self._new_observer())

    def hook_ttnn(self) -> None:
        """Replacing an op's function, as `tuned_matmuls.install()` does, also reaches `@` and earlier imports."""
        for op in ttnn.decorators.REGISTERED_OPERATIONS:
            field = "decorated_function" if hasattr(op, "decorated_function") else "function"  # ttnn's slow mode
            self.hook(op, field, op.python_fully_qualified_name, is_compiled=op.is_cpp_operation)
        for owner, fields in ((ttnn.Tensor, TENSOR_METHODS), (ttnn, FUNCTIONS)):
            for field in fields:
                self.hook(owner, field, f"{owner.__name__}.{field}")

    def hook(self, owner: Any, field: str, name: str, *, is_compiled: bool = False) -> None:
        """Observe the calls of `owner.field` under that name, if there is such a function."""
        if (function := getattr(owner, field, None)) is None:
            return

        @wraps(function)
        def hooked(*arguments: Any, **keywords: Any) -> Any:
            with self._lock:
                if self._is_inside:
                    return function(*arguments, **keywords)
                self._is_inside = True
                try:
                    return self._observers[-1](ScriptCall(name, function, arguments, keywords, is_compiled))
                finally:
                    self._is_inside = False

        setattr(owner, field, hooked)
