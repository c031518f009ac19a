"""One config on the open device: run it, check it, and on a card time it and check it again."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import ttnn

from .reference import Array, draw, reference
from .timing import time_calls

Message = dict[str, Any]

_TTNN_ERRORS = (RuntimeError, TypeError, AttributeError, ValueError, ImportError)


class Bench:
    """Keeps B and the bias on the device while their descriptions stay the same.

    A is drawn anew for each trial. An output lands where the last one was, so with the same A a config that wrote
    nothing would pass.
    """

    def __init__(self, device: Any, kind: str) -> None:
        self._device, self._kind = device, kind
        self._held: dict[str, tuple[Message, Array, Any]] = {}  # by name: description, on the host, on the device

    def load(self, inputs: Message) -> Message:
        """An empty answer, or why the tensors could not be made."""
        for name in [name for name, (described, _, _) in self._held.items() if described != inputs.get(name)]:
            self._held.pop(name)[2].deallocate()
        try:
            for name in [name for name in inputs if name not in self._held]:
                described = inputs[name]
                values = draw(
                    described["shape"], described["seed"], summed=described["summed"], share=described["share"]
                )
                on_device = _tiled(values, _value(described["dtype"])).to(
                    self._device, _value(described["memory_config"])
                )
                self._held[name] = described, values, on_device
        except _TTNN_ERRORS as error:
            return {"detail": _cause(error)}
        return {}

    def run(self, request: Message) -> Message:
        """An error after the first call is left to end the process, as the device's state is then unknown."""
        try:
            call = self._prepared(request)
            output = call()  # compiles and loads the program
        except _TTNN_ERRORS as error:
            return {"status": "rejected", "detail": _cause(error)}
        if self._kind == "mock":
            return {"status": "accepted"}
        on_host = output.cpu()
        output.deallocate()
        a, b, bias = (self._held[name][1] if name in self._held else None for name in ("a", "b", "bias"))
        assert a is not None and b is not None
        expected = reference(a, b, bias, request, request["inputs"]["a"]["seed"])
        allowed = request["pcc_floor"], request["tile_error"]
        pcc, fault = expected.compare(_array(on_host), *allowed)
        samples_ns: list[float] = []
        if self._kind == "card" and not fault:
            samples_ns, on_host = time_calls(self._device, call, calls=request["calls"], repeats=request["repeats"])
            pcc, fault = expected.compare(_array(on_host), *allowed)  # some faults show only under load
        if fault:
            return {"status": "wrong", "detail": fault, "pcc": pcc}
        return {"status": "passed", "pcc": pcc, "samples_ns": samples_ns}

    def _prepared(self, request: Message) -> Callable[[], Any]:
        keywords = {name: _value(source) for name, source in request["keywords"].items()}
        if "bias" in self._held:
            keywords[request["bias_keyword"]] = self._held["bias"][2]
        return partial(_value(request["op"]), self._held["a"][2], self._held["b"][2], **keywords)


def _tiled(values: Array, dtype: Any) -> Any:
    try:
        return ttnn.Tensor(tensor=values, data_type=dtype, layout=ttnn.TILE_LAYOUT)
    except _TTNN_ERRORS:  # 0.66 asks torch to convert them
        return ttnn.to_dtype(ttnn.Tensor(tensor=values, data_type=ttnn.float32, layout=ttnn.TILE_LAYOUT), dtype)


def _value(source: str) -> Any:
    """The source is the text that autotune emits for the config, printed from numbers and fixed words alone."""
    return eval(source, {"ttnn": ttnn})


def _array(tensor: Any) -> Array:
    return np.asarray(ttnn.to_dtype(tensor, ttnn.float32).to_numpy())  # numpy has no bf16


def _cause(error: Exception) -> str:
    """ttnn's errors hold a source line, then the reason after `info:`, then a backtrace."""
    reason = str(error).split("backtrace:")[0].split("info:")[-1]
    if compiler := re.search(r": error: (.*)", reason):
        return f"a kernel does not compile: {compiler[1][:300]}"
    return " ".join(reason.split())[:500]
