"""The manual's `sh` and `python` blocks run, page by page. What needs a card or the toolchain is in other blocks."""

import re
import shlex
import shutil
import subprocess
import sys
from itertools import takewhile
from pathlib import Path

import pytest

from autotune.cli.main import main
from autotune.tables.columns import COLUMNS

ROOT = Path(__file__).resolve().parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").rglob("*.md"))]
OTHER_PROGRAMS_FLAGS = {"--csv", "--repeats", "--save-misses", "--write", "--workloads", "--configs"}
COMMAND_OF_PAGE = {"scripts.md": "capture", "tuning.md": "sweep", "inputs.md": "sweep", "measuring.md": "measure"}
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def blocks(page, *languages):
    return re.findall(rf"^```({'|'.join(languages)})\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def commands(block):
    lines = [line.removeprefix("$ ") for line in block.replace("\\\n", " ").splitlines()]
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("autotune ")]


def flags_of(command):
    if hasattr(command, "list_commands"):
        return set().union(*(flags_of(command.get_command(None, name)) for name in command.list_commands(None)))
    return {"--help"} | {flag for parameter in command.params for flag in (*parameter.opts, *parameter.secondary_opts)}


@pytest.mark.slow
@each_page
def test_the_examples_run(page, cli, tmp_path):
    shutil.copytree(ROOT / "experiments", tmp_path / "experiments")
    names = {}
    for language, block in blocks(page, "sh", "python"):
        if language == "python":
            exec(block, names)
        for arguments in commands(block):
            done = cli(*arguments)
            assert done.exit_code == ("# exits with 1" in block), (arguments, done.output)


@each_page
def test_commands_that_need_a_device_use_flags_that_exist(page):
    for arguments in (arguments for _, block in blocks(page, "console") for arguments in commands(block)):
        own = takewhile("--".__ne__, arguments)  # the rest are a captured script's
        used = {word.split("=")[0] for word in own if word.startswith("--")}
        assert used <= flags_of(main.get_command(None, arguments[0])), arguments


@each_page
def test_flags_in_sentences_and_tables_exist(page):
    """On a page about one command, a flag that starts a table's row must be that command's."""
    prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)
    quoted = " ".join(re.findall(r"`([^`]+)`", prose))
    assert set(re.findall(r"(?<![\w-])--[a-z][\w-]*", quoted)) <= flags_of(main) | OTHER_PROGRAMS_FLAGS
    if command := COMMAND_OF_PAGE.get(page.name):
        leading = re.findall(r"^\| `(--[\w-]+)", prose, re.MULTILINE)
        assert set(leading) <= flags_of(main.get_command(None, command))


@each_page
def test_links_lead_somewhere(page):
    def anchors(path):
        titles = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}

    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists() and (not anchor or anchor in anchors(path)), (target, anchor)


def test_the_readmes_figures_are_those_of_the_pages_that_they_link_to():
    figures = (ROOT / "README.md").read_text().split("## Figures")[1].split("\n## ")[0]
    rows = re.findall(r"^\|.*\]\((docs/[\w/-]+\.md)[^|]*\|(.*)$", figures, re.MULTILINE)
    assert len(rows) == figures.count("\n|") - 2  # all but the titles
    for page, cells in rows:
        numbers = set(re.findall(r"\d[\d,.]*\d[%x]?|\d[%x]", cells))
        assert numbers and numbers <= set(re.findall(r"\d[\d,.]*\d[%x]?|\d[%x]", (ROOT / page).read_text())), page


@pytest.mark.slow
def test_the_reference_is_what_the_code_says(tmp_path):
    subprocess.run([sys.executable, "-m", "experiments.reference", tmp_path / "page.md"], cwd=ROOT, check=True)
    page = (tmp_path / "page.md").read_text()
    assert (ROOT / "docs/reference/commands.md").read_text() == page, "run python -m experiments.reference"
    assert [name for name in (*COLUMNS, *main.list_commands(None)) if f"`{name}`" not in page] == []


def test_the_readme_leads_to_every_page():
    linked = {ROOT / each for each in re.findall(r"\]\(([^)#]+)", (ROOT / "README.md").read_text())}
    assert [page for page in PAGES if page not in linked] == [ROOT / "README.md"]
