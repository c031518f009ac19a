"""What the user must know of a capture as a whole."""

from collections.abc import Iterator

from autotune.readers.capture.recording import Recording
from cost_models.problem.hardware import Board

BRANCHES_SHOWN = 3


def capture_notes(recording: Recording, board: Board) -> Iterator[str]:
    ops = recording.ops
    if recording.problem:
        may_check = any(op.to_host for op in ops) and not recording.was_stopped
        cause = " The mock gives only zeros, so any check of its results fails." if may_check else ""
        yield f"The script {recording.problem.rstrip('.')}. The calls up to there were kept.{cause}"
    yield from _on_values(recording)
    if any(op.is_traced for op in ops):
        yield "Trace capture was stubbed. Each trace is a phase of its own, with a total for one execution."
    if recording.chips > 1:
        yield f"The mock had {recording.chips} chips. Shapes and times are those of one chip."
    if grids := sorted({op.chip.grid for op in ops if op.chip} - {str(board.grid)}):
        yield f"The script's own dispatch config leaves {' or '.join(grids)} cores, and its calls are tuned for those."
    if level := max((form.throttle_level for form in recording.forms), default=0):
        yield f"TT_MM_THROTTLE_PERF throttles the script's matmuls to level {level}, and their times allow for that."
    if recording.other_processes:
        processes = recording.other_processes + 1
        yield f"The script multiplied in {processes} processes. The capture is of the one with the most calls."
    if ops and not recording.device_ops:
        yield "The capture does not list the ops that the device ran; capture the script again for the model's total."


def _on_values(recording: Recording) -> Iterator[str]:
    """Whether the zeros that the script reads back may have steered it."""
    ops = recording.ops
    if branches := list(dict.fromkeys(op.branch for op in ops if op.branch)):
        yield (
            f"The script branches on values from the device, at {', '.join(branches[:BRANCHES_SHOWN])}. The mock gives "
            "only zeros, so the calls of any other branch are missing, and will run untuned."
        )
        return
    calls = [place for place, op in enumerate(ops) if op.multiplies]
    between = ops[calls[0] : calls[-1]] if calls else ()  # what is read before the first is a weight, not a result
    if first := next((op for op in between if op.to_host and op.stack), None):
        yield (
            f"The script reads values back at {recording.frames[first.stack[0]].place}, and then goes on. The mock "
            "gives only zeros, so if it branches on them, the calls of any other branch are missing."
        )
