"""A capture as a listing: one row for each call, in the order in which the script made them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from autotune.model.listing import Listing, Unusable, text_frame
from autotune.model.nodes import Model
from autotune.readers.capture.cells import call_cells
from autotune.readers.capture.names import call_names
from autotune.readers.capture.recording import REMEDY, Op, Recording, load_recording
from autotune.readers.capture.traces import origins
from autotune.readers.rows import model_of
from autotune.tables.boards import board_from_figures
from autotune.tables.rows import board_cells, read_board
from cost_models.errors import InputError
from cost_models.problem.hardware import Board


def read_capture(path: Path, cells: Mapping[str, object] | None = None) -> Model:
    """Of `cells`, the user's flags, `l1_reserved_bytes` comes on top of what the script held."""
    listing = listing_of(load_recording(path), cells or {})
    if not listing.table.height:
        first = next((f"; the first, at {each.place}: {each.reason}" for each in listing.unusable), "")
        raise InputError(f"no matmul of {path} can be tuned{first}")
    return replace(model_of(listing, cells or {}), is_captured=True)


def captured_board(recording: Recording) -> Board:
    try:
        return board_from_figures(recording.board, source="the capture")
    except InputError as error:
        raise InputError(f"the capture's board is damaged ({error}); {REMEDY}") from None


def listing_of(recording: Recording, flags: Mapping[str, object]) -> Listing:
    board = captured_board(recording)
    tuned_for = _with_flags(board, recording, flags)
    device = board_cells(tuned_for)
    calls = {place: op for place, op in enumerate(recording.ops) if op.multiplies}
    origin = origins(calls, recording)
    names = call_names((each.named_by for each in origin.values()), recording.frames)
    rows: dict[int, dict[str, Any]] = {}
    unusable: Counter[Unusable] = Counter()
    for place, op in calls.items():
        name, line = names[origin[place].named_by]
        try:
            cells = call_cells(op, recording, board)
        except InputError as error:
            unusable[Unusable(line, name, str(error))] += 1
            continue
        cells["l1_reserved_bytes"] += tuned_for.l1_reserved_bytes
        rows[place] = {"name": name, "source_line": line, "count": op.runs} | device | cells | _joints(op, recording)
    _tell_shapes_apart(list(rows.values()))
    return Listing(
        table=text_frame(list(rows.values())),
        places=tuple(row["source_line"] for row in rows.values()),
        notes=tuple(_notes(recording)),
        unusable=tuple(each._replace(reason=each.reason + f" ({n:,} calls)" * (n > 1)) for each, n in unusable.items()),
    )


def _with_flags(board: Board, recording: Recording, flags: Mapping[str, object]) -> Board:
    """The captured board, with the clock, the release and the reserved L1 that the user gave."""
    given = {"ttnn_version": recording.ttnn_version or None} | dict(flags)
    is_named = any(flags.get(name) for name in ("board", "board_definition"))
    chosen = read_board(given if is_named else board_cells(board) | given)
    if is_named and not flags.get("device_grid"):
        chosen = replace(chosen, grid=board.grid)
    if (chosen.name, chosen.grid) != (board.name, board.grid):
        raise InputError(
            f"the script was captured on {board.name} with {board.grid} cores, and its layouts are for that; "
            f"to tune it for {chosen.name} with {chosen.grid}, {REMEDY} with those flags"
        )
    return chosen


def _place(op: Op, recording: Recording) -> str:
    return recording.frames[op.stack[0]].place if op.stack else recording.script.name


def _joints(op: Op, recording: Recording) -> dict[str, object]:
    assert op.matmul is not None
    return {
        "a_tensor": f"t{op.matmul.a}",
        "b_tensor": f"t{op.matmul.b}",
        "out_tensor": f"t{op.makes[0]}",
        "call_site": " < ".join(recording.frames[number].place for number in op.stack),
    }


def _tell_shapes_apart(rows: list[dict[str, Any]]) -> None:
    """One line may serve several layers, as in a loop over their weights."""

    def shape(row: dict[str, Any]) -> str:
        return "x".join(str(row[side]) for side in ("batch", "m", "k", "n")[row["batch"] == 1 :])

    shapes = defaultdict(set)
    for row in rows:
        shapes[row["name"]].add(shape(row))
    for row in rows:
        if len(shapes[row["name"]]) > 1:
            row["name"] += f"[{shape(row)}]"


def _notes(recording: Recording) -> Iterator[str]:
    ops = recording.ops
    last_call = max((place for place, op in enumerate(ops) if op.multiplies), default=-1)
    reads_back = [(place, op) for place, op in enumerate(ops) if op.to_host]
    if recording.problem:
        may_check = reads_back and not recording.was_stopped
        cause = " The mock gives only zeros, so any check of its results fails." if may_check else ""
        yield f"The script {recording.problem.rstrip('.')}. The calls up to there were kept.{cause}"
    if branches := list(dict.fromkeys(op.branch for _, op in reads_back if op.branch)):
        yield (
            f"The script branches on values from the device, at {', '.join(branches[:3])}. The mock gives only zeros, "
            "so the calls of any other branch are missing, and will run untuned."
        )
    elif reads_back and reads_back[0][0] < last_call:
        yield (
            f"The script reads values back at {_place(reads_back[0][1], recording)}, and then goes on. The mock gives "
            "only zeros, so if it branches on them, the calls of any other branch are missing."
        )
    if any(op.is_traced for op in ops):
        yield "Trace capture was stubbed. A call in a trace counts once for each time that the trace was executed."
    if recording.chips > 1:
        yield f"The mock had {recording.chips} chips. Shapes and times are those of one chip."
