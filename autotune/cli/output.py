"""Where commands print: results to standard output, and progress to standard error."""

import json
import sys
from collections.abc import Iterable

import click
from rich.console import Console

from autotune.support.text import printable
from autotune.views.blocks import Block
from autotune.views.terminal import render

LOG_WIDTH = 160  # rich would otherwise fold piped tables at 80 columns


def console(*, stderr: bool = False) -> Console:
    """A console with markup off, so that a layer called `[bold]` stays text."""
    width = None if (sys.stderr if stderr else sys.stdout).isatty() else LOG_WIDTH
    return Console(stderr=stderr, width=width, markup=False, emoji=False, highlight=False)


def show(blocks: Iterable[Block]) -> None:
    render(console(), blocks)


def say(line: str) -> None:
    """Print one line of progress."""
    console(stderr=True).print(printable(line.expandtabs()), soft_wrap=True)


def print_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2, allow_nan=False))
