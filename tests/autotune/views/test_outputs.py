"""The terminal, JSON and files of `autotune report`, and what it refuses."""

import csv
import io
import json
import re
import tempfile
from html.parser import HTMLParser
from pathlib import Path

import polars as pl
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from polars.testing import assert_frame_equal
from rich.cells import cell_len
from rich.console import Console

from autotune.api.report import report
from autotune.support.text import printable
from autotune.views import blocks
from autotune.views.markdown import markdown
from autotune.views.page import building
from autotune.views.terminal import render
from cost_models.errors import InputError
from tests.result_folders import HOSTILE_NAMES, edited


class Rendered(HTMLParser):
    """What an independent Markdown renderer makes of a text."""

    def __init__(self, text):
        super().__init__()
        self.tags, self.texts = set(), []
        self.feed(MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(text))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.texts.append(data)


def on_screen(result, width):
    console = Console(file=io.StringIO(), width=width, markup=False, force_terminal=True, color_system=None)
    render(console, result.blocks)
    return console.file.getvalue()


@pytest.mark.slow
def test_json_is_one_object_with_the_functions_figures(cli, model):
    printed = json.loads(cli("report", model, "--json", "--out", "report.md").stdout)
    result = report(model)
    assert (printed["view"], printed["provenance"], printed["out"]) == ("model", "modeled", "report.md")
    assert (printed["rows"], printed["totals"]) == (result.table.to_dicts(), result.totals.to_dicts())
    assert Path("report.md").read_text(encoding="utf-8") == result.markdown


@pytest.mark.parametrize("flags", [(), ("--workload", "up")])
def test_csv_and_parquet_hold_every_row_whatever_top_is(cli, model, flags):
    for name in ("rows.CSV", "rows.parquet"):
        assert f"Written to {name}" in cli("report", model, *flags, "--top", 1, "--out", name).stdout
    table = report(model, workload=flags[1] if flags else None).table
    assert {"format_version", "calibration", "seed", "predicted_low_ns", "extrapolated"} <= set(table.columns)
    assert_frame_equal(pl.read_parquet("rows.parquet"), table)
    assert_frame_equal(pl.read_csv("rows.CSV", schema=table.schema), table)


@pytest.mark.slow
@pytest.mark.parametrize("width", [60, 80, 120])
def test_no_figure_is_cut_short_in_a_terminal(model, other_board, alternatives, width):
    views = (report(model), report(model, workload="up", top=7), report(model, other_board), report(alternatives))
    for result in views:
        screen = on_screen(result, width)
        assert max(map(cell_len, screen.splitlines())) <= width
        assert "\N{HORIZONTAL ELLIPSIS}" not in screen
        columns = [column for block in result.blocks if isinstance(block, blocks.Table) for column in block.columns]
        needed = [cell for column in columns if column.is_figure and not column.spare for cell in column.cells]
        assert needed
        assert [cell for cell in needed if cell not in screen] == []


def test_top_shortens_a_list_and_says_so(cli, model):
    screen = cli("report", model, "--top", 1).stdout
    longest = report(model).table.sort("after_total_ns")["name"][-1]
    assert [name for name in ("up", "gate", "down", "head") if re.search(rf"\n{name} +\d ", screen)] == [longest]
    assert "And 3 more" in screen


@pytest.mark.parametrize("flag", [0, 1])
def test_only_extrapolated_times_are_marked(model, tmp_path, flag):
    folder = edited(model, tmp_path / "marked", lambda table: table.with_columns(extrapolated=flag))
    for result in (report(folder), report(folder, workload="up")):
        screen = on_screen(result, 160)
        assert ("s*" in screen, "* Weak evidence" in screen) == (flag, flag)


@pytest.mark.slow
def test_names_stay_text_in_the_terminal(cli, hostile):
    assert "\x1b" not in cli("report", hostile, color=True).stdout
    for name in HOSTILE_NAMES:
        assert printable(name) in cli("report", hostile, "--workload", name, color=True).stdout


@pytest.mark.slow
def test_names_stay_text_in_csv(hostile, tmp_path):
    report(hostile, out=tmp_path / "rows.csv")
    with (tmp_path / "rows.csv").open(newline="", encoding="utf-8") as file:
        assert [row["name"] for row in csv.DictReader(file)] == [re.sub("^=", "'=", name) for name in HOSTILE_NAMES]


def test_names_stay_text_in_markdown(hostile, model):
    rendered = Rendered(report(hostile).markdown + report(hostile, model).markdown)
    assert set(map(printable, HOSTILE_NAMES)) <= set(rendered.texts)
    assert rendered.tags <= {
        "h2",
        "h3",
        "pre",
        "code",
        "p",
        "blockquote",
        "strong",
        "ul",
        "li",
        "table",
        "thead",
        "tbody",
        "tr",
        "th",
        "td",
    }


@given(st.text("ab1 \\`*_[]()<>|&~#!-=+.:/;\n\t", min_size=1).filter(lambda text: printable(text).strip()))
def test_any_text_survives_markdown(text):
    table = blocks.Table([blocks.ShownColumn(text, [text])])
    rendered = Rendered(markdown([blocks.Text("heading", text), table, blocks.Items([(text, "said")])]))
    assert rendered.texts.count(printable(text).strip()) == 4


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing"], "missing does not exist"),
        (["."], "best.parquet is missing"),
        (["{model}/best.parquet"], "is a file; name the --out folder"),
        (["{model}", "{model}/."], "named twice"),
        (["{model}"] * 17, "1 to 16 folders"),
        (["{model}", "--top", "0"], "top is 0"),
        (["{model}", "--out", "report.pdf"], "ends in .html, .md"),
        (["{model}", "--out", "{model}/layers.parquet"], "would be lost"),
    ],
)
def test_bad_input_gets_a_message_and_writes_nothing(cli, model, arguments, message):
    result = cli("report", *(argument.format(model=model) for argument in arguments))
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
    assert list(Path().iterdir()) == []


def test_a_page_past_the_limit_is_refused(model, tmp_path, monkeypatch):
    monkeypatch.setattr(building, "MAX_LAYERS", 3)
    with pytest.raises(InputError, match="4 layers are past the limit of 3"):
        report(model, out=tmp_path / "report.html")


@pytest.mark.parametrize("table", ["best", "layers", "candidates", "trials"])
def test_a_newer_or_truncated_table_is_refused_by_name(model, tmp_path, table):
    name = f"{table}.parquet"
    folder = edited(model, tmp_path / "newer", lambda frame: frame.with_columns(format_version=99), tables=name)
    with pytest.raises(InputError, match=f"{name} has format version 99"):
        report(folder, out=tmp_path / "report.html")
    (folder / name).write_bytes((model / name).read_bytes()[:-20])
    with pytest.raises(InputError, match=f"{name} is damaged"):
        report(folder, out=tmp_path / "report.html")


CELLS = st.sampled_from([None, 0, -1, 2**62, 1e300, float("nan"), "", "__import__('os').abort()"])


@pytest.mark.slow
@settings(max_examples=40, phases=[Phase.generate])  # a report is too slow to shrink a failure
@given(table=st.sampled_from(["best", "layers", "candidates", "trials", "changes", "ops"]), cell=CELLS, data=st.data())
def test_any_edit_to_a_table_gives_a_report_or_an_input_error(model, table, cell, data):
    def edit(frame):
        name = data.draw(st.sampled_from(frame.columns))
        spoiled = frame.with_columns(pl.lit(cell).alias(name))
        edits = [spoiled, spoiled, spoiled, frame.drop(name), frame.slice(1), frame.vstack(frame), frame.clear()]
        return edits[data.draw(st.integers(0, len(edits) - 1))]

    with tempfile.TemporaryDirectory() as scratch:
        folder = edited(model, Path(scratch, "edited"), edit, tables=f"{table}.parquet")
        try:
            results = [report(folder, out=Path(scratch, "page.html")), report(folder, model, workload=1)]
        except InputError as error:
            assert str(error)
        else:
            assert all(json.dumps(result.to_json(), allow_nan=False) and on_screen(result, 80) for result in results)
