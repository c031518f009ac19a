"""Replaying a captured script with its tuned calls, until all that are left run."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from autotune.devices.capturing.replay import ReplayStatus, replay
from autotune.model.tuned import Decision
from autotune.results.result_tables import Stamp
from autotune.results.sweep_folder import LOOKUP_FILE
from autotune.results.sweeps import Replayed
from autotune.support.files import scratch_folder
from autotune.tuning.deciding import Decider, FailedPick
from autotune.tuning.entries import Served, module_text, served_by
from autotune.tuning.patch.patcher import Patcher, routed_nodes

PATIENT_ROUNDS = 4  # after these, a call that fails goes straight back to what it was
NOT_ASKED_FOR = Replayed(
    "not run", 0, 0, 0, "The script was not replayed, as you asked, so the tuned calls are untried."
)
NOTHING_TO_TRY = Replayed("not run", 0, 0, 0, "No call changes, so there is nothing to replay.")


class _Way(NamedTuple):
    """One way of applying the picks."""

    sources: Mapping[Path, str]  # the patched files; with none, the module installs itself
    expected: Mapping[int, int]  # calls by entry


def replayed(
    decider: Decider, capture: Path, patcher: Patcher | None, folder: Path, stamp: Stamp, notify: Callable[[str], None]
) -> tuple[list[Decision], Replayed]:
    """The decisions of the last round of replays, and how it went."""
    rounds = 0
    while True:
        decisions = decider.decide()
        if not any(each.pick for each in decisions):
            return decisions, NOTHING_TO_TRY._replace(rounds=rounds)
        rounds += 1
        served = list(served_by(decisions))
        outcomes = []
        with scratch_folder(folder) as scratch:
            module = scratch / LOOKUP_FILE
            module.write_text(module_text(decisions, stamp), encoding="utf-8")
            for sources, expected in _ways(decisions, served, patcher):
                outcomes.append(
                    replay(capture, module, sources=sources, installs=not sources, expected=expected, notify=notify)
                )
                if outcomes[-1].status is not ReplayStatus.PASSED:
                    break
        outcome = max(outcomes, key=lambda each: (each.status is not ReplayStatus.PASSED, each.hits))
        failed = {
            served[at].decision: FailedPick(pick, failure.message)
            for failure in outcome.failures
            for at in (expected if failure.entry is None else [failure.entry])
            if (pick := served[at].pick)
        }
        if not failed:
            return decisions, Replayed(str(outcome.status), outcome.hits, outcome.misses, rounds, outcome.note or None)
        decider.fall_back(failed, at_once=rounds > PATIENT_ROUNDS)


def _ways(decisions: Sequence[Decision], served: Sequence[Served], patcher: Patcher | None) -> Iterator[_Way]:
    """The patched source; and the source as it is, if that runs any other entry or call."""
    patched, unedited = {}, {}
    for at, (_, place, pick) in enumerate(served):
        decision = decisions[place]
        if pick and pick is decision.unedited:
            unedited[at] = len(decision.calls.nodes)
        if patcher and pick and pick is decision.pick and (nodes := routed_nodes(patcher.model, decision)):
            patched[at] = len(nodes)
    if patcher and patched:
        yield _Way({path: text.decode("utf-8-sig") for path, text in patcher.sources(decisions).items()}, patched)
    if not patched or not unedited.items() <= patched.items():
        yield _Way({}, unedited)
