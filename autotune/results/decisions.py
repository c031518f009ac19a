"""A sweep's decisions, stored so that `measure` can replace some of their plans and write the module again."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec

from autotune.model.picks import Pick
from autotune.model.tuned import Calls, Decision, RowRange
from autotune.results.jobs import job_cells, read_job
from autotune.results.migration import decisions_of_tables
from autotune.results.parts import packed, unpacked
from cost_models.errors import InputError
from cost_models.versions import FORMAT_VERSION

DECISIONS_FILE = "decisions.json.gz"


class _StoredDecision(msgspec.Struct):
    """Each pick stands once, and the fields that name one hold its place."""

    calls: dict[str, Any]
    picks: list[Pick]
    baselines: list[int | None]
    chosen: dict[str, int | None]
    ranges: list[tuple[int, int, int | None, bool]]
    words: dict[str, Any]


_CHOSEN = ("pick", "unedited", "stand_in", "worth_measuring")
_WORDS = ("kept", "fallback", "error", "is_covered")


def packed_decisions(decisions: Sequence[Decision]) -> bytes:
    return packed({"format_version": FORMAT_VERSION, "decisions": [_stored(each) for each in decisions]})


def _stored(decision: Decision) -> _StoredDecision:
    places: dict[Pick, int] = {}

    def place(pick: Pick | None) -> int | None:
        return places.setdefault(pick, len(places)) if pick else None

    return _StoredDecision(
        calls=vars(decision.calls) | {"job": job_cells(decision.calls.job)},
        baselines=[place(each) for each in decision.baselines],
        chosen={name: place(getattr(decision, name)) for name in _CHOSEN},
        ranges=[(rows.start, rows.stop, place(pick), replaces) for rows, pick, replaces in decision.ranges],
        words={name: getattr(decision, name) for name in _WORDS},
        picks=list(places),
    )


def read_decisions(folder: Path) -> list[Decision]:
    """The decisions of a sweep. A run, and a sweep of an earlier format, have theirs only in their tables."""
    path = folder / DECISIONS_FILE
    if not path.exists():
        return decisions_of_tables(folder)
    try:
        stored = msgspec.convert((unpacked(path) or {})["decisions"], list[_StoredDecision])
        return [_decision(each) for each in stored]
    except (msgspec.ValidationError, LookupError, TypeError):
        raise InputError(f"{path} is damaged; repeat the sweep's command") from None


def _decision(stored: _StoredDecision) -> Decision:
    def pick(place: int | None) -> Pick | None:
        return None if place is None else stored.picks[place]

    fields: dict[str, Any] = {
        name: tuple(value) if isinstance(value, list) else value for name, value in stored.calls.items()
    }
    chosen: dict[str, Any] = {name: pick(place) for name, place in stored.chosen.items()}
    fields["job"] = read_job(stored.calls["job"])
    return Decision(
        calls=Calls(**fields),
        baselines=tuple(map(pick, stored.baselines)),
        ranges=tuple(RowRange(range(start, stop), pick(at), replaces) for start, stop, at, replaces in stored.ranges),
        **chosen,
        **stored.words,
    )
