"""Replaying a script that is not as simple as when all goes well."""

from pathlib import Path

import pytest

import autotune
from autotune.devices.capturing import record

SEARCH = autotune.SearchSettings(budget=20)


def test_a_script_that_checks_its_values_is_replayed_as_far_as_it_was_captured(captured):
    capture = captured("""
        out = x @ w
        ttnn.matmul(x, w, optional_output_tensor=out)
        assert out.cpu().to_list()[0][0] == 128
        out @ w
    """)
    assert "only zeros" in capture.notes[0]
    replay = autotune.sweep("model.json", search=SEARCH, out="tuned").replay
    assert (replay.status, replay.hits, replay.misses) == ("passed", 1, 1)
    assert "model.py:7: it sets optional_output_tensor" in replay.note

    Path("model.py").write_text("raise OSError('no weights')")
    replay = autotune.sweep("model.json", search=SEARCH, out="tuned").replay
    assert replay.status == "not run" and "no weights" in replay.note and "model.py has changed" in replay.note

    Path("model.py").unlink()
    sweep = autotune.sweep("model.json", search=SEARCH, out="tuned")
    assert sweep.replay.status == "not run" and "no longer there" in sweep.replay.note and sweep.best.height == 1


@pytest.mark.parametrize(
    ("ending", "words"),
    [("ttnn.relu(out); import os; os.abort()", "crashed (Aborted)"), ("while True: out @ w", "limit of 12 ops")],
)
def test_a_script_that_crashed_or_was_stopped_is_replayed_up_to_there(captured, monkeypatch, ending, words):
    monkeypatch.setattr(record, "MAX_OPS", 12)
    capture = captured(f"out = x @ w\n{ending}\n")
    replay = autotune.sweep("model.json", search=SEARCH, out="tuned").replay
    assert words in capture.notes[0]
    assert (replay.status, replay.hits, replay.rounds) == ("passed", capture.calls.height, 1)
