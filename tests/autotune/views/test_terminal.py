"""The renderers, the progress lines and the help."""

from pathlib import Path

from autotune.cli import progress


def test_progress_in_a_log_is_plain_lines_with_the_time_left(capsys, monkeypatch):
    monkeypatch.setattr(progress, "monotonic", iter([0, 4, 30, 31, 120]).__next__)
    with progress.sweep_progress(Path("out")) as advance:
        for done in (40, 41, 50, 51, 100):
            advance(done, 100)
    lines = ["100 distinct workloads; 40 already saved.", "Tuning 50/100, 0:02:30 left", "Tuning 100/100, 0:00:00 left"]
    assert capsys.readouterr() == ("", "\n".join(lines) + "\n")
