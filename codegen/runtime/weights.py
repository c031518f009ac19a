"""Weights that the model's source asks to have stored otherwise, and copies of tensors in another layout."""

import operator
import os
from collections.abc import Callable
from typing import Any, NamedTuple

import ttnn

from codegen.runtime.counting import TALLY, event_text
from codegen.runtime.matching import serves_shape, why_unusable
from codegen.runtime.ops import UntunableError, require_plain_tiles
from codegen.runtime.signatures import Operand, board_of, operand_of, stored_alike
from codegen.runtime.table import ENTRIES

MODE = os.environ.get("TUNED_MATMULS") or "on"
if MODE not in ("on", "off", "compare"):
    raise ValueError(f"TUNED_MATMULS is {MODE!r}; set it to on, off or compare")


class FormerStorage(NamedTuple):
    """How a weight was stored before weight() converted it."""

    dtype: Any
    memory_config: Any


FORMER: dict[int, FormerStorage] = {}  # by memory_id(). It holds no tensor, so the model alone decides what is freed.
_ORIGINALS: dict[int, Any] = {}  # only in compare mode: host copies of the weights that were rounded


# A number for a tensor's memory, which ttnn never gives out again. On recent releases a view has that of its tensor.
memory_id: Callable[[Any], int] = getattr(ttnn.Tensor, "buffer_unique_id", operator.attrgetter("tensor_id"))


def weight(tensor: Any, name: str) -> Any:
    """The weight or bias of that name, stored as the picks want it. Call it once, as the model loads.

    The result is a new tensor, and `tensor` is untouched: keep only the result, and make any later update through it.
    Where the picks cannot run, or want no change, the result is `tensor` itself.
    """
    if MODE == "off" or not isinstance(tensor, ttnn.Tensor):  # a loader may give None, as for a layer with no bias
        return tensor
    try:
        wanted = _wanted_storage(tensor, name)
    except UntunableError as reason:
        TALLY.add(event_text("weight", name=name, outcome=f"left as it is, since {reason}"))
        return tensor
    if stored_alike(operand_of(tensor), wanted):
        return tensor
    original = ttnn.from_device(tensor)  # the host rounds where the device truncates, and needs no room in L1
    rounded = original if tensor.dtype == wanted.dtype else ttnn.to_dtype(original, wanted.dtype)
    converted = ttnn.to_device(rounded, tensor.device(), memory_config=wanted.memory_config)
    FORMER[memory_id(converted)] = FormerStorage(tensor.dtype, tensor.memory_config())
    if MODE == "compare" and rounded is not original:
        _ORIGINALS[memory_id(converted)] = original
    TALLY.add(event_text("weight", name=name, outcome="converted"))
    return converted


def _wanted_storage(tensor: Any, name: str) -> Operand:
    require_plain_tiles(tensor)
    named = [entry for entry in ENTRIES if name in entry.weight_names]
    here = [entry for entry in named if entry.board == board_of(tensor.device())]
    if not here:
        raise UntunableError("it was tuned for another board" if named else "no pick converts a weight of that name")
    stored = operand_of(tensor)
    fitting = [
        (entry, entry.tuned.tensors[role])
        for entry in here
        for role in ("b", "bias")
        if role in entry.tuned.tensors and serves_shape(entry, role, stored.shape)
        if any(stored_alike(stored, form.tensors[role]) for form in (entry.given or entry.tuned, entry.tuned))
    ]
    if not fitting:
        raise UntunableError("it was tuned with another shape, format or placement")
    for entry, _ in fitting:
        if reason := why_unusable(entry):
            raise UntunableError(f"its pick cannot run: {reason}")
    return fitting[0][1]


def as_written(tensor: Any) -> Operand:
    """The tensor as the model's own call expects it, which for a converted weight is as it was."""
    former = FORMER.get(memory_id(tensor)) if FORMER else None
    return Operand(tuple(tensor.shape), *former) if former else operand_of(tensor)


def copy_as_written(tensor: Any) -> Any:
    """A temporary copy of a converted weight, in its old format and layout."""
    former, original = FORMER[memory_id(tensor)], _ORIGINALS.get(memory_id(tensor))
    if original is not None and original.shape == tensor.shape:
        return ttnn.to_device(original, tensor.device(), memory_config=former.memory_config)
    try:
        return copy_as(tensor, *former)
    except RuntimeError:  # older releases cannot move DRAM shards on the device, and newer ones need room in L1
        values = ttnn.from_device(tensor)
        values = values if tensor.dtype == former.dtype else ttnn.to_dtype(values, former.dtype)
        return ttnn.to_device(values, tensor.device(), memory_config=former.memory_config)


def copy_as(tensor: Any, dtype: Any, memory_config: Any) -> Any:
    """The tensor in that format and layout: itself if it is so already. A copy is freed with its last reference."""
    lies = tensor.memory_config()
    if tensor.dtype != dtype:
        if lies.is_sharded() and lies.buffer_type == ttnn.BufferType.DRAM:  # which typecast cannot read
            tensor, lies = ttnn.to_memory_config(tensor, ttnn.DRAM_MEMORY_CONFIG), ttnn.DRAM_MEMORY_CONFIG
        tensor = ttnn.typecast(tensor, dtype)
    if lies == memory_config:
        return tensor
    try:
        return ttnn.to_memory_config(tensor, memory_config)
    except IndexError:  # ttnn 0.68 cannot reshard in one step into blocks that leave some cores spare
        return ttnn.to_memory_config(ttnn.to_memory_config(tensor, ttnn.DRAM_MEMORY_CONFIG), memory_config)
