"""The observer of a capture: an event for each op that touches a device tensor."""

import re
from typing import Any

import ttnn

from .events import Events, message_of
from .hooks import Call
from .matmuls import MULTIPLIES, OPERANDS, Numerics, dram_used_bytes, l1_state, operands, settings
from .stacks import Stacks
from .tensors import Tensors, device_tensors

TO_HOST = re.compile(r"\.(to_torch\w*|from_device|cpu|to_numpy|to_list|item|copy_device_to_host_tensor)$")


class Recorder:
    def __init__(self, events: Events, max_ops: int) -> None:
        self._events, self._max_ops = events, max_ops
        self._tensors, self._stacks, self._numerics = Tensors(events), Stacks(events), Numerics()
        self._ops = self._matmuls = 0

    def run(self, call: Call) -> Any:
        self._tensors.let_go(self._ops)
        if call.name in ("ttnn.close_device", "ttnn.close_mesh_device"):
            self._events.write("dram", dram_used_bytes((*call.arguments, *call.keywords.values())[0]))
            self._tensors.let_go_of_all()
        if self._ops >= self._max_ops:
            self._events.stop("too_long", self._ops)
        inputs = {self._number(each): each for each in device_tensors([*call.arguments, *call.keywords.values()])}
        op: dict[str, Any] = {"name": call.name, "reads": list(inputs)}
        if TO_HOST.search(call.name):
            stack = self._stacks.current()
            op |= {"stack": stack, "to_host": True, "branch": self._stacks.branch(stack)}
        elif MULTIPLIES.search(call.name):
            op |= {"stack": self._stacks.current(), "multiplies": True}
        else:
            op["keywords"] = [name for name, value in call.keywords.items() if value is not None]
        try:
            result = self._matmul(call, op) if call.name in OPERANDS and inputs else call.run()
        except Exception as error:
            self._write(op | {"stack": self._stacks.current(), "error": message_of(error)})
            raise
        made = [(self._tensors.is_known(each), self._number(each)) for each in device_tensors(result)]
        if (inputs or made or "multiplies" in op) and not call.name.endswith(".deallocate"):
            self._write(op | {"makes": [number for was_known, number in made if not was_known]})
        for number, tensor in inputs.items():
            if not tensor.is_allocated():
                self._tensors.note_freed(number)
        return result

    def finish(self) -> None:
        self._tensors.let_go_of_all()

    def _number(self, tensor: Any) -> int:
        return self._tensors.number(tensor, self._ops)

    def _write(self, op: dict[str, Any]) -> None:
        self._ops += 1
        self._events.write("op", {name: value for name, value in op.items() if value})

    def _matmul(self, call: Call, op: dict[str, Any]) -> Any:
        a, b, bias = operands(call)
        if not all(
            isinstance(each, ttnn.Tensor) and [*device_tensors(each)] for each in (a, b, a if bias is None else bias)
        ):
            return call.run()
        device = a.device()
        grid = device.compute_with_storage_grid_size()
        matmul = {
            "a": self._number(a),
            "b": self._number(b),
            "bias": None if bias is None else self._number(bias),
            "settings": settings(call),
            "device_grid": f"{grid.x}x{grid.y}",
            **l1_state(device),
        }
        result, numerics = self._numerics.run(call)
        op["matmul"] = matmul | {"numerics": numerics}
        self._matmuls += 1
        if self._matmuls.bit_count() <= 2:  # ever more rarely, since the look takes longer the more tensors there are
            self._events.write("dram", dram_used_bytes(device))
        return result
