"""The observer of a capture: an event for each call that touches a device tensor."""

import os
from typing import Any

from .arguments import ArgumentWriter
from .call_sites import CallSites
from .devices import MockWatch
from .events import Events, Numbering
from .graphs import resolved_compute, run_in_graph
from .hooks import ScriptCall
from .kinds import MULTIPLIES, THROTTLE_VARIABLE, TO_HOST, may_be_tuned
from .memory import chip_state, dram_used_bytes
from .tensors import TensorNumbers, device_tensors

THROTTLE_LEVELS = {str(level): level for level in range(1, 6)}


class Recorder:
    """Graph capture is slow, so only the first of equal calls runs under it."""

    def __init__(self, events: Events, watch: MockWatch, max_ops: int) -> None:
        self._events, self._watch, self._max_ops = events, watch, max_ops
        self._specs, self._device_ops = Numbering(events, "spec"), Numbering(events, "device_op")
        self._forms = Numbering(events, "form")
        self._tensors = TensorNumbers(events, self._specs)
        self._sites = CallSites(events)
        self._known_forms: dict[str, int] = {}
        self._ops = self._matmuls = 0

    def __call__(self, call: ScriptCall) -> Any:
        self._tensors.let_go(self._ops)
        if call.name in ("ttnn.close_device", "ttnn.close_mesh_device"):
            self._events.write("dram", dram_used_bytes((*call.arguments, *call.keywords.values())[0]))
            self._tensors.let_go_of_all()
            return call.run()
        if self._ops >= self._max_ops:
            self._events.stop("too_long", self._ops)
        inputs = {self._number(each): each for each in device_tensors([*call.arguments, *call.keywords.values()])}
        result = call.run() if call.name.endswith(".deallocate") else self._recorded(call, inputs)
        for number, tensor in inputs.items():
            if not tensor.is_allocated():
                self._tensors.note_freed(number)
        return result

    def finish(self) -> None:
        """Let go of the script's tensors, or ttnn reports them as leaks."""
        self._tensors.let_go_of_all()

    def _recorded(self, call: ScriptCall, inputs: dict[int, Any]) -> Any:
        op: dict[str, Any] = {"name": call.name, "reads": list(inputs), "stack": self._sites.stack()}
        if MULTIPLIES.search(call.name):
            op["multiplies"] = True
        if inputs and may_be_tuned(call.name):
            op["chip"] = self._chip(next(iter(inputs.values())).device())
            op["is_direct"] = self._sites.is_direct(call.name, len(call.arguments), set(call.keywords))
        if TO_HOST.search(call.name):
            op |= {"to_host": True, "branch": self._sites.branch(op["stack"])}
        try:
            result, op["form"] = self._run(call, inputs)
        except Exception as error:
            self._write(op | {"form": self._forms.number({}), "error": type(error).__name__})
            raise
        made = [(self._tensors.is_known(each), self._number(each)) for each in device_tensors(result)]
        op["makes"] = [number for was_known, number in made if not was_known]
        if made and not inputs and not isinstance(result, list | tuple):
            op["handed_up"] = self._sites.handed_up()
        if inputs or made or may_be_tuned(call.name):
            self._write(op)
        return result

    def _run(self, call: ScriptCall, inputs: dict[int, Any]) -> tuple[Any, int]:
        """The call's result, and the number of its form."""
        writer = ArgumentWriter([each.tensor_id for each in inputs.values()], keeps_words=call.is_compiled)
        form: dict[str, Any] = {
            "arguments": [writer.value(each) for each in call.arguments],
            "keywords": {name: writer.value(each) for name, each in call.keywords.items() if each is not None},
            "throttle_level": THROTTLE_LEVELS.get(os.environ.get(THROTTLE_VARIABLE, "").strip(), 0),
        }
        key = repr((call.name, form, [self._tensors.spec_numbers[number] for number in inputs]))
        if key in self._known_forms:
            return call.run(), self._known_forms[key]
        result, device_ops = run_in_graph(call)
        form |= {"compute": resolved_compute(device_ops), "device_ops": list(map(self._device_op, device_ops))}
        self._known_forms[key] = self._forms.number(form)
        return result, self._known_forms[key]

    def _device_op(self, op: dict[str, Any]) -> int:
        specs = {side: [self._specs.number(spec) for spec in op[side]] for side in ("inputs", "outputs")}
        return self._device_ops.number(op | specs)

    def _chip(self, device: Any) -> dict[str, Any]:
        state: dict[str, Any] = chip_state(device) | {"is_divided": self._watch.is_divided}
        self._matmuls += 1
        if self._matmuls.bit_count() <= 2:  # ever more rarely, since the look takes longer the more tensors there are
            self._events.write("dram", dram_used_bytes(device))
            self._watch.check(state["grid"])
        return state

    def _number(self, tensor: Any) -> int:
        return self._tensors.number(tensor, self._ops)

    def _write(self, op: dict[str, Any]) -> None:
        self._ops += 1
        self._events.write("op", op)
