"""The manual's `sh` and `python` blocks run, page by page. What needs a card or the toolchain is in other blocks."""

import re
import shlex
import shutil
from itertools import takewhile
from pathlib import Path

import pytest

from autotune.cli.main import main
from autotune.tables.columns import COLUMNS
from experiments import reference

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, *languages):
    return re.findall(rf"^```({'|'.join(languages)})\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def commands(block):
    lines = [line.removeprefix("$ ") for line in block.replace("\\\n", " ").splitlines()]
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("autotune ")]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, cli, tmp_path):
    shutil.copytree(ROOT / "experiments", tmp_path / "experiments")
    names = {}
    for language, block in blocks(page, "sh", "python"):
        if language == "python":
            exec(block, names)
        for arguments in commands(block):
            done = cli(*arguments)
            assert done.exit_code == ("# exits with 1" in block), (arguments, done.output)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_that_need_a_device_use_flags_that_exist(page):
    for arguments in (arguments for _, block in blocks(page, "console") for arguments in commands(block)):
        command = main.get_command(None, arguments[0])
        command = getattr(command, "commands", {}).get(arguments[1], command) if arguments[1:] else command
        flags = {flag for parameter in command.params for flag in (*parameter.opts, *parameter.secondary_opts)}
        own = takewhile("--".__ne__, arguments)  # the rest are a captured script's
        assert {word.split("=")[0] for word in own if word.startswith("--")} <= flags | {"--help"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    def anchors(path):
        titles = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}

    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists() and (not anchor or anchor in anchors(path)), (target, anchor)


def test_the_readmes_figures_are_those_of_the_pages_that_they_link_to():
    figures = (ROOT / "README.md").read_text().split("## Figures")[1].split("\n## ")[0]
    rows = re.findall(r"^\|.*\]\((docs/[\w-]+\.md)[^|]*\|(.*)$", figures, re.MULTILINE)
    assert len(rows) == figures.count("\n|") - 2  # all but the titles
    for page, cells in rows:
        numbers = set(re.findall(r"\d[\d,.]*\d[%x]?|\d[%x]", cells))
        assert numbers and numbers <= set(re.findall(r"\d[\d,.]*\d[%x]?|\d[%x]", (ROOT / page).read_text())), page


def test_the_reference_is_what_the_code_says():
    assert reference.PAGE.read_text() == reference.page(), "run python -m experiments.reference"
    assert [name for name in COLUMNS if f"`{name}`" not in reference.page()] == []


def test_every_command_is_introduced():
    introduction = (ROOT / "docs/commands.md").read_text()
    assert [name for name in main.list_commands(None) if f"`{name}`" not in introduction] == []
