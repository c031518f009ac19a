"""Replaying a captured script with its tuned calls, until all that are left run."""

from collections.abc import Callable
from pathlib import Path

from autotune.devices.capturing.replay import replay
from autotune.model.tuned import Decision
from autotune.results.result_tables import Stamp
from autotune.results.sweep_folder import LOOKUP_FILE
from autotune.results.sweeps import Replayed
from autotune.support.files import scratch_folder
from autotune.tuning.deciding import Decider, FailedPick
from autotune.tuning.entries import module_text, served_by

PATIENT_ROUNDS = 4  # after these, a call that fails goes straight back to what it was
NOT_ASKED_FOR = Replayed(
    "not run", 0, 0, 0, "The script was not replayed, as you asked, so the tuned calls are untried."
)


def replayed(
    decider: Decider, capture: Path, folder: Path, stamp: Stamp, notify: Callable[[str], None]
) -> tuple[list[Decision], Replayed]:
    """The decisions of the last replay, and how it went."""
    rounds = 0
    while True:
        rounds, decisions = rounds + 1, decider.decide()
        with scratch_folder(folder) as scratch:
            (scratch / LOOKUP_FILE).write_text(module_text(decisions, stamp), encoding="utf-8")
            served = list(served_by(decisions))
            expected = {
                at: len(decisions[each.decision].calls.nodes)
                for at, each in enumerate(served)
                if each.pick and each.pick is decisions[each.decision].unedited
            }
            outcome = replay(capture, scratch / LOOKUP_FILE, installs=True, expected=expected, notify=notify)
        failed = {
            each.decision: FailedPick(each.pick, failure.message)
            for failure in outcome.failures
            for each in (served if failure.entry is None else [served[failure.entry]])
            if each.pick
        }
        if not failed:
            status = str(outcome.status)
            return decisions, Replayed(status, outcome.hits, outcome.misses, rounds, outcome.note or None)
        decider.fall_back(failed, at_once=rounds > PATIENT_ROUNDS)
