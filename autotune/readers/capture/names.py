"""Names for a script's calls. A name holds only those of its frames that tell it from other calls."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from autotune.readers.capture.recording import Frame

Stack = tuple[int, ...]


class Named(NamedTuple):
    name: str
    place: str  # the line that the name's last part stands for


def call_names(stacks: Iterable[Stack], frames: Sequence[Frame]) -> dict[Stack, Named]:
    """Such as `Model.decode/Attention.q`. A helper is left out where its callers' words name all of its calls."""
    parts = _name_parts(stacks, frames)
    uses = Counter(labels[:end] for labels in parts.values() for end in (None, -1))
    callers = defaultdict(set)
    for stack in filter(None, parts):
        callers[stack[0]].add(stack[1:2])
    needed = {
        stack[:1]
        for stack, labels in parts.items()
        if len(labels) < 2 or uses[labels[:-1]] > 1 or not frames[stack[1]].subject or len(callers[stack[0]]) < 2
    }
    return {
        stack: Named("/".join(labels), frames[stack[0]].place if stack else "an unknown line")
        if stack[:1] in needed
        else Named("/".join(labels[:-1]), frames[stack[1]].place)
        for stack, labels in parts.items()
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
        needs_subject = depth < 2 and (not has_subject or len(callers) > 1)
        for number, label in _labels(list(callers), frames, needs_subject=needs_subject).items():
            is_told = needs_subject or len(callers[number]) < len(group)
            is_named = has_subject or bool(frames[number].subject)
            pending.append((callers[number], depth + 1, (label, *labels) if is_told else labels, is_named))
    return names


def _labels(numbers: list[int], frames: Sequence[Frame], *, needs_subject: bool) -> dict[int, str]:
    """For each frame, the shortest label that none of the others could have."""
    choices = {number: list(dict.fromkeys(_choices(frames[number], needs_subject))) for number in numbers}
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
        yield named
        yield f"{named}:{frame.line}"
    yield f"{Path(frame.file).stem}.{named}:{frame.line}" if named else frame.place
