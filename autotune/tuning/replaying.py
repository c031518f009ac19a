"""Replaying a captured script with its tuned calls, until all that are left run."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from autotune.devices.capturing.replay import Replay
from autotune.results.sweep_folder import LOOKUP_FILE
from autotune.results.sweeps import Replayed
from autotune.support.files import scratch_folder
from autotune.tuning.joint import Joint
from autotune.tuning.picks import Decision, Results, module_entries
from codegen.ttnn_calls.lookup_module import lookup_module

PATIENT_ROUNDS = 4  # after these, a call that fails goes straight back to what it was
MAX_ROUNDS = 8
NOT_ASKED_FOR = Replayed(
    "not run", 0, 0, 0, "The script was not replayed, as you asked, so the tuned calls are untried."
)


def replayed(
    joint: Joint, results: Results, replay: Callable[[Path], Replay], stamp: Mapping[str, Any]
) -> tuple[dict[int, Decision], Replayed]:
    """`replay` runs the script with the module at that path. The decisions are those of its last run."""
    rounds, unblamed = 0, 0
    while True:
        rounds, decisions = rounds + 1, joint.decide()
        entries = module_entries(results, decisions)
        with scratch_folder(results.folder) as scratch:
            module = scratch / LOOKUP_FILE
            module.write_text(lookup_module([entry for entry, _ in entries], stamp=stamp), encoding="utf-8")
            outcome = replay(module)
        tuned = [row for row, decision in decisions.items() if not decision.is_as_it_was]
        if outcome.passed or not outcome.ran or not tuned:
            status = "passed" if outcome.passed else "failed" if outcome.ran else "not run"
            return decisions, Replayed(status, outcome.hits, outcome.misses, rounds, outcome.note or None)
        failed = {
            row: each.message for each in outcome.failures if each.entry is not None for row in entries[each.entry][1]
        }
        if not failed or rounds >= MAX_ROUNDS:  # then whatever keeps a tensor in L1 is suspected, and after that all
            reason = next((each.message for each in outcome.failures), outcome.note or "the script failed")
            suspects = [row for row in tuned if (route := decisions[row].route) and route.choice.hands_on]
            unblamed += 1
            failed = dict.fromkeys(suspects if suspects and unblamed == 1 else tuned, reason)
        joint.fall_back(failed, at_once=rounds > PATIENT_ROUNDS or unblamed > 0)
