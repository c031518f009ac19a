"""Writes docs/reference.md from the code: `python -m experiments.reference`."""

from collections.abc import Iterator
from pathlib import Path

import click

from autotune.cli.main import main
from autotune.tables import columns
from autotune.tables.attention import ATTENTION_ROW, DECODE
from cost_models import Workload
from cost_models.columns import Column, Role, columns_of
from cost_models.vocabulary import Word

PAGE = Path(__file__).resolve().parents[1] / "docs/reference.md"
INTRODUCTION = """# Columns and flags

`python -m experiments.reference` writes this page from the code. The [glossary](glossary.md) explains the words.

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
    lines = [INTRODUCTION, "## Columns"]
    for title, group in GROUPS.items():
        lines += ["", f"### {title}", "", "| Column | Meaning |", "|---|---|", *map(column_row, group)]
    return "\n".join([*lines, "", "## Flags", *command_lines(main, "autotune"), ""])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
