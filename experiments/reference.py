"""Writes docs/reference/commands.md, or FILE, from the code: `python -m experiments.reference [FILE]`."""

import sys
from collections.abc import Iterator
from pathlib import Path

import click

from autotune.cli.main import main
from autotune.tables import columns
from autotune.tables.attention import ATTENTION_ROW, DECODE
from cost_models import Workload
from cost_models.columns import Column, Role, columns_of
from cost_models.vocabulary import Word

PAGE = Path(__file__).resolve().parents[1] / "docs/reference/commands.md"
INTRODUCTION = """# Commands, flags and columns

`python -m experiments.reference` writes this page from the code. The [glossary](glossary.md) explains the words.

A command exits with 0 when it is done, with 1 when a check or some workloads failed, and with 2 for bad input. With
`--json`, standard output is one JSON object and nothing else. Progress goes to standard error.
"""
COLUMNS_INTRODUCTION = """## Columns

Inputs, results and measurements share one set of columns, in CSV or Parquet. An empty cell takes the default, which is
given in brackets. A switch is 0 or 1. A word may be in any letter case, or in ttnn's spelling.

Commands that take a device, a workload or a plan have a flag for each of its columns: `b_dtype` is `--b-dtype`, and a
switch is `--bias` or `--no-bias`. Those flags are not repeated under the commands.
"""
GROUPS = {
    "Labels": columns.LABEL,
    "Device": (*columns.DEVICE, columns.BOARD_DEFINITION),
    "Shape": columns_of(Workload, Role.SHAPE),
    "Numerics": columns_of(Workload, Role.NUMERICS),
    "Placement": (*columns_of(Workload, Role.PLACEMENT), columns.GIVEN),
    "Plan": columns.PLAN,
    "Attention": ATTENTION_ROW,
    "Decode attention, besides the heads and formats": [each for each in DECODE if each not in ATTENTION_ROW],
    "Measurement": columns.MEASUREMENT,
    "Results": columns.RESULT,
}


def row(name: str, meaning: str) -> str:
    return f"| {name} | {meaning} |".replace("\n", " ")


def column_row(column: Column) -> str:
    words = f" One of: {', '.join(column.kind)}." if issubclass(column.kind, Word) else ""
    return row(f"`{column.name}`", column.meaning + words)


def command_lines(command: click.Command, path: str) -> Iterator[str]:
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from command_lines(command.get_command(context, name), f"{path} {name}")
        return
    options = [each for each in command.params if isinstance(each, click.Option)]
    has_columns = sum(each.name in columns.COLUMNS for each in options) > len(columns.DEVICE)
    usage = " ".join(command.collect_usage_pieces(click.Context(command))[1:])
    yield from ("", f"### `{f'{path} {usage}'.strip()}`", "", "| Flag | Meaning |", "|---|---|")
    for each in (each for each in options if not (has_columns and each.name in columns.COLUMNS)):
        flag = " ".join(filter(None, (each.opts[0], each.metavar))).replace("|", "\\|")
        yield row(f"`{flag}`", each.help or "")


def page() -> str:
    context = click.Context(main)
    commands = {name: main.get_command(context, name) for name in main.list_commands(context)}
    summaries = [row(f"`{name}`", command.get_short_help_str(limit=120)) for name, command in commands.items()]
    lines = [INTRODUCTION, "| Command | What it does |", "|---|---|", *summaries, "", COLUMNS_INTRODUCTION.strip()]
    for title, group in GROUPS.items():
        lines += ["", f"### {title}", "", "| Column | Meaning |", "|---|---|", *map(column_row, group)]
    return "\n".join([*lines, "", "## Flags", *command_lines(main, "autotune"), ""])


if __name__ == "__main__":
    Path(sys.argv[1] if sys.argv[1:] else PAGE).write_text(page(), encoding="utf-8")
