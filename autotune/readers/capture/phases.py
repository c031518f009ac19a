"""The phases of a script: each of its traces, and the calls outside them."""

from collections import defaultdict
from typing import NamedTuple

from autotune.model.nodes import UNTRACED
from autotune.readers.capture.decode_steps import UntracedPass, numbered, untraced_passes
from autotune.readers.capture.names import Stack, shared_frames
from autotune.readers.capture.recording import CapturedCall, Recording


class WarmUps(NamedTuple):
    """A trace cannot compile kernels, so a script first makes the same calls outside it."""

    places: set[int]  # of the calls that only do that
    named_by: dict[int, Stack]  # by a traced call's place: the stack of its warm-up, whose name it takes
    phases: dict[int, str]  # of the untraced calls of a script that decodes


def phase_of(place: int, op: CapturedCall, warm_ups: WarmUps, *, has_traces: bool) -> str | None:
    if op.trace is not None:
        return f"trace {op.trace + 1}"
    return warm_ups.phases.get(place, UNTRACED if has_traces else None)


def warm_ups_of(recording: Recording) -> WarmUps:
    """The calls that no pass counts: the warm-ups of traces, and untraced passes that repeat an earlier one."""
    found, ops = _warm_ups_of_traces(recording), recording.ops
    firsts: dict[object, UntracedPass] = {}
    for each in untraced_passes(recording, found.places):
        calls = tuple((call_kind(ops[place], recording), ops[place].stack) for place in each.places if ops[place].chip)
        if firsts.setdefault(calls, each) is not each:
            found.places.update(each.places)
    for each, name in zip(firsts.values(), numbered([each.kind for each in firsts.values()]), strict=True):
        found.phases.update(dict.fromkeys(each.places, name))
        found.named_by.update({place: ops[place].stack for place in each.places})
    return found


def _warm_ups_of_traces(recording: Recording) -> WarmUps:
    """The calls that warm traces up.

    Of the earlier calls that are like a traced one, its warm-up shares the most frames with it, then tensors.
    """
    found = WarmUps(set(), {}, {})
    earlier: dict[object, dict[Stack, list[int]]] = defaultdict(lambda: defaultdict(list))
    chosen: dict[tuple[object, Stack], Stack] = {}
    ops = recording.ops
    for place, op in enumerate(ops):
        kind = call_kind(op, recording), op.stack[:1]
        if not op.is_traced:
            earlier[kind][op.stack].append(place)
            continue
        if earlier[kind] and (kind, op.stack) not in chosen:
            merits = {
                stack: (
                    len(shared_frames((stack, op.stack))),
                    len({tensor for each in places for tensor in ops[each].reads}.intersection(op.reads)),
                    places[-1],
                )
                for stack, places in earlier[kind].items()
            }
            chosen[kind, op.stack] = max(merits, key=merits.__getitem__)
            found.places.update(earlier[kind][chosen[kind, op.stack]])
        found.named_by[place] = chosen.get((kind, op.stack), op.stack)
    return found


def call_kind(op: CapturedCall, recording: Recording) -> object:
    """What equal calls have in common, whichever tensors they are given."""
    return op.name, op.form, *(recording.tensors[number].spec for number in (*op.reads, *op.makes))
