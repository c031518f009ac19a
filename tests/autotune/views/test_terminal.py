"""The renderers, the progress lines and the help."""

import io
import re
from pathlib import Path

import pytest
from rich.console import Console

from autotune.cli import progress
from autotune.views.blocks import Code, Items, ListEntry, Text, table_of
from autotune.views.markdown import markdown
from autotune.views.terminal import render

ROW = {"layer": "model.layers.0.mlp", "shape": "32x4096x14336", "before": "1.234 ms", "after": "567.8 µs", "note": ""}


def shown(*blocks, width=80, is_terminal=True):
    console = Console(file=io.StringIO(), width=width, force_terminal=is_terminal, color_system=None)
    render(console, blocks)
    return [line.rstrip() for line in console.file.getvalue().splitlines()]


def test_a_narrow_table_drops_its_spare_columns_and_then_goes_on_below():
    def titles(width):
        lines = shown(table_of([ROW], spare=["shape"]), width=width)
        assert max(map(len, lines)) <= width
        return [line.split() for line in lines if line.startswith("layer ")]

    assert titles(80) == [["layer", "shape", "before", "after"]]
    assert titles(36) == [["layer", "before", "after"]]
    assert titles(24) == [["layer", "before"], ["layer", "after"]]


def test_prose_folds_only_in_a_terminal_and_what_is_copied_never():
    words = "word " * 30 + "end"
    assert len(shown(Text("plain", words))) == 2
    assert shown(Text("plain", words), is_terminal=False) == [words]
    assert shown(Text("path", words), Code(words)) == [words, "", words]


def test_no_block_lets_control_characters_through():
    text = "\x1b[2J[bold]"
    card = ListEntry(title=text, summary=text, lines=[(text, text)], code=text, layer=None)
    blocks = [Text("note", text, text), Code(text), Items([(text, text)]), table_of([{text: text}]), card]
    assert "".join(shown(*blocks, width=200)).count(r"\x1b[2J[bold]") == 11
    assert "\x1b" not in markdown(blocks)


def test_code_cannot_close_its_own_fence():
    assert markdown([Code("a\n````\nb")]) == "```````\na\n````\nb\n```````\n"


def test_bars_show_what_remains_and_what_is_saved():
    lines = shown(table_of([{"kind": "matmul"}, {"kind": "norm"}], bars=[(90, 30), (30, 30)]))
    assert [(line.count("\N{FULL BLOCK}"), line.count("\N{LIGHT SHADE}")) for line in lines[2:]] == [(6, 12), (6, 0)]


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
