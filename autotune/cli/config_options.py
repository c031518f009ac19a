"""The ways to give `explain` and `emit` one config: a stored row, pasted text and flags, each overriding the last."""

import sys
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

from autotune.cli.options import column_options
from autotune.tables import columns
from cost_models.errors import InputError


def config_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """The command receives `row`: the workload, the board and the plan cells."""

    @click.argument("config", required=False)
    @click.option("--from", "source", type=click.Path(path_type=Path), help="A result folder or a table.")
    @click.option("--row", metavar="NAME|N", help="Which row of it: a name, or a number from 1.")
    @column_options(columns.LABEL[:1], columns.DEVICE, columns.WORKLOAD, columns.PLAN)
    @wraps(command)
    def gather(config: str | None, source: Path | None, row: str | None, cells: dict[str, Any], **others: Any) -> Any:
        from autotune.api.configs import MAX_CONFIG_BYTES, pasted_cells, stored_cells
        from autotune.tables.rows import overlay, read_row

        if row and not source:
            raise InputError("--row picks a row of a result or a table; name that with --from")
        text = sys.stdin.buffer.read(MAX_CONFIG_BYTES + 1).decode("utf-8-sig", "replace") if config == "-" else config
        if text and len(text) > MAX_CONFIG_BYTES:
            raise InputError(
                f"the config is longer than the limit of {MAX_CONFIG_BYTES:,} characters; paste only the call"
            )
        stored = stored_cells(source, row) if source else {}
        return command(row=read_row(overlay(stored, {} if text is None else pasted_cells(text), cells)), **others)

    return gather
