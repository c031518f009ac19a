"""What `capture` shows."""

import shlex
from collections.abc import Iterator

from autotune.api.capture import Capture
from autotune.support.units import size
from autotune.support.wording import counted
from autotune.views.blocks import Block, Text, and_more, noted, table_of
from autotune.views.figures import Record, shape

MAX_SHOWN = 30


def capture_screen(captured: Capture) -> Iterator[Block]:
    layers, board = captured.layers, captured.board
    calls = counted(captured.calls.height, "tunable call")
    yield Text("lead", f"Captured {calls} on {board.name} ({board.grid} cores), with ttnn {captured.ttnn_version}.")
    if layers.height:
        yield table_of([_cells(layer) for layer in layers.head(MAX_SHOWN).iter_rows(named=True)], words=["line"])
    yield from and_more(layers.height - MAX_SHOWN, "--json lists all layers")
    for each in captured.unusable[:MAX_SHOWN]:
        yield Text("note", f"{each.name} at {each.place}: {each.reason}", "not tuned")
    yield from and_more(len(captured.unusable) - MAX_SHOWN, "--json lists all that cannot be tuned")
    yield from noted(captured.notes)
    yield Text("path", f"Saved in {captured.path}.")
    if layers.height:
        yield Text("path", f"Next: autotune sweep {shlex.quote(str(captured.path))} --explore placement --out tuned")


def _cells(layer: Record) -> dict[str, str]:
    return {
        "layer": layer["name"],
        "line": layer["source_line"],
        "MxKxN": shape(layer),
        "runs": f"{layer['count']:,}",
        "other L1": size(layer["l1_reserved_bytes"]) if layer["l1_reserved_bytes"] >= 2**10 else "",
    }
