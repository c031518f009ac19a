"""A capture's rows: one for each call that can be tuned, in the order in which the script made them."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from autotune.model.listing import Listing, Unusable, text_frame
from autotune.readers.capture.attention import attention_cells, attention_tensors, is_attention, settle_starts
from autotune.readers.capture.cells import matmul_cells, matmul_tensors, reserved_bytes
from autotune.readers.capture.files import REMEDY
from autotune.readers.capture.names import call_names
from autotune.readers.capture.notes import capture_notes
from autotune.readers.capture.phases import WarmUps, call_kind, warm_ups_of
from autotune.readers.capture.recording import CapturedCall, Recording
from autotune.tables.boards import board_from_figures
from autotune.tables.columns import TENSOR_COLUMNS
from autotune.tables.rows import board_cells, read_board
from cost_models.errors import InputError
from cost_models.problem.hardware import Board


class CapturedRows(NamedTuple):
    """A recording's calls that could be tuned. Each is under its place among the recording's ops."""

    board: Board  # with the user's flags
    rows: dict[int, dict[str, Any]]
    names: dict[int, str]  # also of those that are not modelled
    unusable: tuple[Unusable, ...]
    notes: tuple[str, ...]
    warm_ups: WarmUps

    def listing(self) -> Listing:
        rows = list(self.rows.values())
        places = tuple(row["source_line"] for row in rows)
        return Listing(table=text_frame(rows), places=places, notes=self.notes, unusable=self.unusable)


def captured_board(recording: Recording) -> Board:
    try:
        return board_from_figures(recording.board, source="the capture")
    except InputError as error:
        raise InputError(f"the capture's board is damaged ({error}); {REMEDY}") from None


def tensor_name(number: int) -> str:
    return f"t{number}"


def captured_rows(recording: Recording, flags: Mapping[str, object]) -> CapturedRows:
    """The table's rows for a recording.

    Of the user's `flags`, `l1_reserved_bytes` comes on top of what the script held.
    """
    board, warm_ups = captured_board(recording), warm_ups_of(recording)
    tuned_for = _with_flags(board, recording, flags)
    device = board_cells(tuned_for)
    stacks = {
        at: warm_ups.named_by.get(at, op.stack)
        for at, op in enumerate(recording.ops)
        if op.multiplies or is_attention(op)
    }
    names = call_names(stacks.values(), recording.frames)
    rows: dict[int, dict[str, Any]] = {}
    unusable: Counter[Unusable] = Counter()
    known: dict[object, tuple[dict[str, Any], int]] = {}
    for place, stack in stacks.items():
        op, (name, line) = recording.ops[place], names[stack]
        try:
            cells = _call_cells(op, recording, board, known)
        except InputError as error:
            unusable[Unusable(line, name, str(error))] += 1
            continue
        cells["l1_reserved_bytes"] += tuned_for.l1_reserved_bytes
        call_site = " < ".join(recording.frames[number].place for number in op.stack)
        rows[place] = {"name": name, "source_line": line, "count": op.runs} | device | cells | {"call_site": call_site}
    settle_starts(rows.values())
    _tell_shapes_apart(list(rows.values()))
    return CapturedRows(
        board=tuned_for,
        rows=rows,
        names={place: rows[place]["name"] if place in rows else names[stack].name for place, stack in stacks.items()},
        unusable=tuple(
            each._replace(reason=f"{each.reason} ({calls:,} calls)") if calls > 1 else each
            for each, calls in unusable.items()
        ),
        notes=tuple(capture_notes(recording, board)),
        warm_ups=warm_ups,
    )


def _call_cells(
    op: CapturedCall, recording: Recording, board: Board, known: dict[object, tuple[dict[str, Any], int]]
) -> dict[str, Any]:
    """`known` caches what equal calls share. Raises an error that says why, if the call cannot be tuned."""
    if op.error:
        raise InputError(f"ttnn refused it with a {op.error}")
    numbers = attention_tensors(op, recording) if is_attention(op) else matmul_tensors(op, recording)[:3]
    if (chip := op.chip) is None:
        raise InputError("one of its operands is not on the device")
    if chip.is_divided:
        raise InputError("the chip is divided into sub-devices at that point, which is not modelled")
    kind = call_kind(op, recording), chip.grid
    if kind not in known:
        read = attention_cells if is_attention(op) else matmul_cells
        known[kind] = read(op, recording, board.with_overrides(device_grid=chip.grid))
    cells, own_bytes = known[kind]
    return cells | {
        "device_grid": chip.grid,
        "l1_reserved_bytes": reserved_bytes(chip, own_bytes, board),
        **dict(zip(TENSOR_COLUMNS, map(tensor_name, numbers), strict=True)),
    }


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


def _tell_shapes_apart(rows: list[dict[str, Any]]) -> None:
    """One line may serve several layers, as in a loop over their weights."""

    def shape(row: dict[str, Any]) -> str:
        sides = ("batch", "m", "k", "n") if "m" in row else ("batch", "heads", "q_len", "head_dim")
        return "x".join(str(row[side]) for side in sides[row["batch"] == 1 :])

    shapes = defaultdict(set)
    for row in rows:
        shapes[row["name"]].add(shape(row))
    for row in rows:
        if len(shapes[row["name"]]) > 1:
            row["name"] += f"[{shape(row)}]"
