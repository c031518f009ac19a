"""A trace cannot compile kernels, so a traced call must run just as the call that warmed it up did."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from autotune.readers.capture.names import Stack, shared_frames
from autotune.readers.capture.recording import Op, Recording


class Origin(NamedTuple):
    named_by: Stack  # a traced call takes the name of its warm-up
    site: Stack  # the frames that they share, so that one tuned call serves both


def origins(calls: Mapping[int, Op], recording: Recording) -> dict[int, Origin]:
    """For each call, by its place among the ops."""
    kinds = {place: _kind(op, recording) for place, op in calls.items()}
    earlier: dict[object, dict[Stack, set[int]]] = defaultdict(lambda: defaultdict(set))
    warm_ups: dict[tuple[object, Stack], Stack] = {}
    shared: dict[tuple[object, Stack], Stack] = {}
    for place, op in calls.items():
        kind, reads = kinds[place], set(op.reads)
        if not op.is_traced:
            earlier[kind][op.stack] |= reads
        elif earlier[kind] and (kind, op.stack) not in warm_ups:
            merits = {
                stack: (len(shared_frames((stack, op.stack))), len(reads & read), order)
                for order, (stack, read) in enumerate(earlier[kind].items())
            }
            warm_up = warm_ups[kind, op.stack] = max(merits, key=merits.__getitem__)
            shared[kind, warm_up] = shared_frames((shared.get((kind, warm_up), warm_up), op.stack))
    named_by = {place: warm_ups.get((kinds[place], op.stack), op.stack) for place, op in calls.items()}
    return {place: Origin(stack, shared.get((kinds[place], stack), stack)) for place, stack in named_by.items()}


def _kind(op: Op, recording: Recording) -> object:
    tensors = map(recording.tensors.__getitem__, (*op.reads, *op.makes))
    numerics = op.matmul and (op.matmul.numerics, *op.matmul.settings.items())
    return op.name, numerics, *((tensor.shape, tensor.dtype, tensor.memory, tensor.shards) for tensor in tensors)
