"""The renderers, the progress lines and the help."""

import re
from pathlib import Path

import pytest

from autotune.cli import progress


def test_progress_in_a_log_is_plain_lines_with_the_time_left(capsys, monkeypatch):
    monkeypatch.setattr(progress, "monotonic", iter([0, 4, 30, 31, 120]).__next__)
    with progress.sweep_progress(Path("out")) as advance:
        for done in (40, 41, 50, 51, 100):
            advance(done, 100)
    lines = ["100 distinct workloads; 40 already saved.", "Tuning 50/100, 0:02:30 left", "Tuning 100/100, 0:00:00 left"]
    assert capsys.readouterr() == ("", "\n".join(lines) + "\n")


@pytest.mark.parametrize("name", ["run", "sweep", "measure", "explain", "emit"])
def test_help_gives_every_flag_a_purpose(cli, name):
    grouped, others = cli(name, "--help").stdout.split("\nOther options:\n")
    assert re.findall(r"^  (-\S+)", others, re.MULTILINE) == ["-h,"]
    assert "--board" in grouped.split("\nThe board:\n")[1].split("\n\n")[0]
