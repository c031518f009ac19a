"""What `autotune capture` shows."""

import shlex

from rich.console import Console
from rich.text import Text

from autotune.api.capture import Capture
from autotune.cli.output import plain_table
from autotune.support.text import folded, printable
from autotune.support.units import size

MAX_SHOWN = 30
NAME_SHARE = 0.3  # of the screen's width


def show(out: Console, captured: Capture) -> None:
    layers, board = captured.layers, captured.board
    calls = f"{captured.calls.height:,} matmul call{'s' * (captured.calls.height != 1)}"
    out.print(printable(f"Captured {calls} on {board.name} ({board.grid} cores), with ttnn {captured.ttnn_version}."))
    if layers.height:
        table = plain_table()
        table.add_column("layer", overflow="fold")
        table.add_column("line", overflow="fold")
        table.add_column("M x K x N", no_wrap=True)
        table.add_column("runs", justify="right", no_wrap=True)
        table.add_column("other L1", justify="right", no_wrap=True)
        for layer in layers.head(MAX_SHOWN).iter_rows(named=True):
            table.add_row(
                folded(printable(layer["name"]), int(out.width * NAME_SHARE)),
                printable(layer["source_line"]),
                f"{layer['batch']}*" * (layer["batch"] != "1") + "{m}x{k}x{n}".format(**layer),
                f"{layer['count']:,}",
                size(layer["l1_reserved_bytes"]) if layer["l1_reserved_bytes"] >= 2**10 else "",
            )
        out.print("", table, "", sep="\n")
    if layers.height > MAX_SHOWN:
        out.print(f"{layers.height - MAX_SHOWN:,} more layers are not shown; --json lists all.")
    for each in captured.unusable[:MAX_SHOWN]:
        out.print(Text.assemble(("not tuned ", "yellow"), printable(f"{each.name} at {each.place}: {each.reason}")))
    if len(captured.unusable) > MAX_SHOWN:
        out.print(f"{len(captured.unusable) - MAX_SHOWN:,} more cannot be tuned; --json lists all.")
    for note in captured.notes:
        out.print(Text.assemble(("note ", "yellow"), printable(note)))
    out.print(printable(f"Saved in {captured.path}."), soft_wrap=True)
    if layers.height:
        next_step = f"autotune sweep {shlex.quote(str(captured.path))} --explore placement --out tuned"
        out.print(printable(f"Next: {next_step}"), soft_wrap=True)
