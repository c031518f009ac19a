"""Where commands print. Markup is off, so a layer called `[bold]` stays text; style with `rich.text.Text`."""

import json
import sys
from functools import partial

import click
from rich import box
from rich.console import Console
from rich.table import Table

LOG_WIDTH = 160  # rich would otherwise fold piped tables at 80 columns

plain_table = partial(Table, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)


def console(*, stderr: bool = False) -> Console:
    """Standard output for results; standard error for progress and notes."""
    width = None if (sys.stderr if stderr else sys.stdout).isatty() else LOG_WIDTH
    return Console(stderr=stderr, width=width, markup=False, emoji=False, highlight=False)


def print_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2, allow_nan=False))
