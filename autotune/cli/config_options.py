"""The ways to give `explain` and `emit` one config: a stored row, pasted text and flags, each overriding the last."""

import re
import sys
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

from autotune.cli.help import GroupedCommand
from autotune.cli.options import column_options
from autotune.tables import columns
from cost_models.errors import InputError

mlir_option = click.option("--mlir", is_flag=True, help="Also print the config as tt-mlir's attributes.")
_DIFF_OPENING = re.compile(r"-+\s|-[^-].*\n")


class ConfigCommand(GroupedCommand):
    """A command whose pasted text may open with a minus, as a diff does, and is then still no flag."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        return super().parse_args(ctx, [f"\n{each}" if _DIFF_OPENING.match(each) else each for each in args])


def config_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """The command receives `config`: the case, with its name and notes."""

    @click.argument("config", required=False)
    @click.option("--from", "source", type=click.Path(path_type=Path), help="A result folder or a table.")
    @click.option("--row", metavar="NAME|N", help="Which row of it: a name, or a number from 1.")
    @column_options(columns.LABEL[:1], columns.DEVICE, columns.WORKLOAD, columns.PLAN)
    @wraps(command)
    def gather(config: str | None, source: Path | None, row: str | None, cells: dict[str, Any], **others: Any) -> Any:
        from autotune.api.configs import MAX_CONFIG_BYTES, layered_config, stored_cells

        if row and not source:
            raise InputError("--row picks a row of a result or a table; name that with --from")
        text = sys.stdin.buffer.read(MAX_CONFIG_BYTES + 1).decode("utf-8-sig", "replace") if config == "-" else config
        stored, notes = stored_cells(source, row, cells) if source else ({}, ())
        made = layered_config(stored, {} if text is None else text, cells)
        return command(config=made._replace(notes=(*notes, *made.notes)), **others)

    return gather
