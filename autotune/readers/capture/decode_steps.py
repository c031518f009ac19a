"""The passes of a script that generates tokens outside any trace: its prefill, and each step of its decode."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from autotune.readers.capture.recording import CapturedCall, Recording
from cost_models.vocabulary import TILE_SIDE


class UntracedPass(NamedTuple):
    """A run of calls, from the first that feeds its attention."""

    kind: str  # "prefill" or "decode"
    places: Sequence[int]


def untraced_passes(recording: Recording, left_out: Collection[int]) -> list[UntracedPass]:
    """There are none unless the script decodes. A step ends where attention comes back to a cache that it has read."""
    ops = recording.ops
    places = [place for place, op in enumerate(ops) if not op.is_traced and place not in left_out]
    kinds = {place: kind for place in places if (kind := _attention_kind(ops[place], recording))}
    if "decode" not in kinds.values():
        return []
    starts: dict[int, str] = {}
    last = -1
    caches: set[int] = set()
    for place, kind in kinds.items():
        cache = ops[place].reads[1]
        if kind != kinds.get(last) or (kind == "decode" and cache in caches):
            starts[_first_feeder(ops, place, after=last) if starts else 0] = kind
            caches.clear()
        caches.add(cache)
        last = place
    ends = [*list(starts)[1:], len(ops)]
    return [
        UntracedPass(kind, [place for place in places if start <= place < end])
        for (start, kind), end in zip(starts.items(), ends, strict=True)
    ]


def numbered(kinds: Sequence[str]) -> Iterator[str]:
    """Such as "prefill", "decode" and "decode 2"."""
    seen: Counter[str] = Counter()
    for kind in kinds:
        seen[kind] += 1
        yield kind if seen[kind] == 1 else f"{kind} {seen[kind]}"


def _attention_kind(op: CapturedCall, recording: Recording) -> str | None:
    """A decoder may also use prefill's op for a single token, to attend to an encoder."""
    if len(op.reads) < 2 or not ("scaled_dot_product" in op.name or "flash_m" in op.name):
        return None
    if "decode" in op.name:
        return "decode"
    return "prefill" if recording.spec_of(op.reads[0]).shape[-2:-1] > (TILE_SIDE,) else None


def _first_feeder(ops: Sequence[CapturedCall], place: int, *, after: int) -> int:
    """The earliest call since `after` whose result reaches the call at `place`."""
    wanted, first = set(ops[place].reads), place
    for earlier in range(place - 1, after, -1):
        if wanted.intersection(ops[earlier].makes):
            wanted.update(ops[earlier].reads)
            first = earlier
    return first
