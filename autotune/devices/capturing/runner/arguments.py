"""A call's arguments as JSON values, in the form that the recording describes."""

import inspect
import math
import re
from contextlib import suppress
from enum import Enum
from functools import cache
from typing import Any

import ttnn

from .tensors import is_on_device, memory_fields, rectangles

MAX_ITEMS = 64
WITH_FIELDS = re.compile(r"(Config|CoreCoord|CoreGrid|Tile)$")  # classes of ttnn whose fields say all about them
WORD = re.compile(r"\w{1,32}")


class ArgumentWriter:
    """`reads` are the ids of the call's device tensors. Unless it `keeps_words`, text is left out: it may be a path."""

    def __init__(self, reads: list[int], *, keeps_words: bool) -> None:
        self._reads, self._keeps_words = reads, keeps_words

    def value(self, given: Any) -> Any:
        kind = type(given).__name__
        if isinstance(given, Enum):
            return given.name
        if given is None or isinstance(given, int):
            return given
        if isinstance(given, float):
            return float(given) if math.isfinite(given) else str(given)
        if isinstance(given, str) and self._keeps_words and WORD.fullmatch(given):
            return given
        if isinstance(given, list | tuple | ttnn.Shape):
            return [self.value(each) for each in list(given)[:MAX_ITEMS]]
        if is_on_device(given):
            return {"type": kind, "read": self._reads.index(given.tensor_id)}
        if kind in ("Tensor", "Parameter", "ndarray"):  # on the host
            return {"type": kind, "shape": [int(side) for side in given.shape], "dtype": str(given.dtype)}
        return {"type": kind, **self._fields(given, kind)}

    def _fields(self, given: Any, kind: str) -> dict[str, Any]:
        if isinstance(given, ttnn.MemoryConfig):
            return memory_fields(given)
        if isinstance(given, ttnn.CoreRangeSet):
            return {"cores": rectangles(given)}
        if isinstance(given, ttnn.UnaryWithParam):  # older releases show its parameters only in print
            numbers = re.findall(r"-?[\d.]+(?:e[-+]?\d+)?", repr(given).partition("params=")[2])
            return {"op_type": given.op_type.name, "params": [float(each) for each in numbers]}
        fields = {}
        if type(given).__module__.startswith("ttnn.") and WITH_FIELDS.search(kind):
            for name in _properties(type(given)):  # type: ignore[arg-type]
                with suppress(TypeError, RuntimeError):  # a field of a C++ type that Python cannot show
                    fields[name] = self.value(getattr(given, name))
        return {name: value for name, value in fields.items() if value is not None}


@cache
def _properties(kind: type) -> list[str]:
    names = [name for name, _ in inspect.getmembers(kind, inspect.isdatadescriptor) if not name.startswith("_")]
    return names or list(getattr(kind, "__dataclass_fields__", ()))
