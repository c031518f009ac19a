"""Names for a script's calls. A name holds only those of its frames that tell it from other calls."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from autotune.readers.capture.recording import Frame

LONG_NAME = 36  # characters
PHASE = re.compile("prefill|decode(?!r)")

Stack = tuple[int, ...]


class Named(NamedTuple):
    """What a call is called."""

    name: str
    place: str  # the line that the name's last part stands for


def call_names(stacks: Iterable[Stack], frames: Sequence[Frame]) -> dict[Stack, Named]:
    """A name for each stack, such as `Model.decode/Attention.q`."""
    short = {stack: stack for stack in stacks}
    while helpers := _helpers(set(short.values()) - {()}, frames):
        short = {stack: rest and rest[helpers.get(rest[0], 0) :] for stack, rest in short.items()}
    parts = _with_short_callers(_with_short_scopes(_name_parts(short.values(), frames)))
    return {
        stack: Named("/".join(parts[rest]), frames[rest[0]].place if rest else "an unknown line")
        for stack, rest in short.items()
    }


def _with_short_scopes(names: dict[Stack, tuple[str, ...]]) -> dict[Stack, tuple[str, ...]]:
    """Where a call's own label is long, it keeps of its method only the phase, unless it then reads like another.

    `Transformer.process_logits_after_prefill_trace.lm_head` becomes `Transformer.prefill.lm_head`.
    """
    short = {}
    for label in {parts[-1] for parts in names.values()}:
        words = label.split(".")
        is_long = len(label) > LONG_NAME and len(words) > 2
        phase = PHASE.findall(".".join(words[1:-1]))[:1]
        short[label] = ".".join((words[0], *phase, words[-1])) if is_long else label
    uses = Counter(short.values())
    return {
        stack: (*callers, short[label] if uses[short[label]] == 1 else label)
        for stack, (*callers, label) in names.items()
    }


def _with_short_callers(names: dict[Stack, tuple[str, ...]]) -> dict[Stack, tuple[str, ...]]:
    """Where a name is long, its callers keep only the words that tell it from other names of the same call.

    `Transformer.ttnn_prefill_forward/MLP.w1` and `Transformer.ttnn_decode_forward/MLP.w1` become `prefill/MLP.w1`
    and `decode/MLP.w1`.
    """
    rivals = defaultdict(list)
    for stack, parts in names.items():
        rivals[parts[-1]].append(stack)
    found = dict(names)
    for last, stacks in rivals.items():
        if max(len("/".join(names[stack])) for stack in stacks) <= LONG_NAME:
            continue
        words = {stack: dict.fromkeys(re.findall("[^._/]+", "/".join(names[stack][:-1]))) for stack in stacks}
        common = set.intersection(*map(set, words.values()))
        own = {stack: "_".join(word for word in words[stack] if word not in common) for stack in stacks}
        if len(set(own.values())) == len(stacks):
            found |= {stack: (own[stack], last) if own[stack] else (last,) for stack in stacks}
    return found


def shared_frames(stacks: Iterable[Stack]) -> Stack:
    """The innermost frames, as far as all the stacks agree."""
    return tuple(same[0] for same in takewhile(lambda level: len(set(level)) == 1, zip(*stacks, strict=False)))


def _helpers(stacks: set[Stack], frames: Sequence[Frame]) -> dict[int, int]:
    """How many frames to leave out, by the innermost: those of a helper whose callers each name their one call."""
    groups, leads_to = defaultdict(list), defaultdict(set)
    for stack in stacks:
        groups[stack[0]].append(stack)
        for depth, number in enumerate(stack):
            leads_to[number].add(stack[:depth])
    depths = {first: len(shared_frames(group)) for first, group in groups.items()}
    return {
        first: depth
        for first, depth in depths.items()
        if all(s[depth:] and frames[s[depth]].subject and len(leads_to[s[depth]]) == 1 for s in groups[first])
    }


def _name_parts(stacks: Iterable[Stack], frames: Sequence[Frame]) -> dict[Stack, tuple[str, ...]]:
    """Outermost first: a label for the innermost frame, and for each frame at which the stacks part."""
    names: dict[Stack, tuple[str, ...]] = {}
    pending: list[tuple[list[Stack], int, tuple[str, ...], bool]] = [(list(dict.fromkeys(stacks)), 0, (), False)]
    while pending:
        group, depth, labels, has_subject = pending.pop()
        callers = defaultdict(list)
        for stack in group:
            if depth < len(stack):
                callers[stack[depth]].append(stack)
            else:
                names[stack] = labels or ("matmul",)
        can_name = not has_subject and any(frames[number].subject for number in callers)
        needs_subject = depth == 0 or (depth == 1 and (can_name or len(callers) > 1))
        unnamed = () if depth == 0 or can_name else [number for number in callers if not frames[number].subject]
        with_subject = set(callers).difference(unnamed) if needs_subject else set()
        for number, label in _labels(list(callers), frames, with_subject).items():
            is_told = needs_subject or len(callers[number]) < len(group)
            is_named = has_subject or bool(frames[number].subject)
            pending.append((callers[number], depth + 1, (label, *labels) if is_told else labels, is_named))
    return names


def _labels(numbers: list[int], frames: Sequence[Frame], with_subject: set[int]) -> dict[int, str]:
    """For each frame, the shortest label that none of the others could have."""
    choices = {number: list(dict.fromkeys(_choices(frames[number], number in with_subject))) for number in numbers}
    uses = Counter(label for labels in choices.values() for label in labels)
    seen: Counter[str] = Counter()
    labels = {}
    for number, (*_, longest) in choices.items():
        seen[longest] += 1
        labels[number] = next((each for each in choices[number] if uses[each] == 1), f"{longest}#{seen[longest]}")
    return labels


def _choices(frame: Frame, needs_subject: bool) -> Iterator[str]:
    if frame.scope and not needs_subject:
        yield frame.scope
    if named := ".".join(filter(None, (frame.scope, frame.subject))):
        if frame.subject:
            yield named
        yield f"{named}:{frame.line}"
    yield f"{Path(frame.file).stem}.{named}:{frame.line}" if named else frame.place
