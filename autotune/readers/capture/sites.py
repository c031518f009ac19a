"""Where a capture's calls are written, and whether a patch can change them there."""

import re
from collections import defaultdict

from autotune.model.nodes import SourceSpan
from autotune.readers.capture.recording import Frame, Recording

INSTALLED = re.compile(r"/(site|dist)-packages/")


def span_of(frame: Frame) -> SourceSpan:
    return SourceSpan(frame.file, frame.line, frame.column, frame.end_line, frame.end_column)


def why_out_of_reach(frame: Frame) -> str | None:
    """Why a patch cannot touch that expression, if it cannot."""
    if INSTALLED.search(frame.file):
        return f"{frame.place} is in an installed package"
    return None if frame.end_line else f"the capture does not show where on {frame.place} the call stands"


def reasons_not_to_edit(recording: Recording) -> dict[int | None, str | None]:
    """Why each call that may be tuned cannot be edited, by its innermost frame.

    None is the key of calls that have no frame.
    """
    ops_at = defaultdict(list)
    for op in recording.ops:
        if op.stack:
            ops_at[op.stack[0]].append(op)
    reasons: dict[int | None, str | None] = {None: "the call is made from no source file"}
    for number, ops in ops_at.items():
        frame = recording.frames[number]
        if reason := why_out_of_reach(frame):
            reasons[number] = reason
        elif len({op.name for op in ops}) > 1:
            reasons[number] = f"{frame.place} calls several ops of ttnn in turn"
        elif not all(op.is_direct for op in ops):
            reasons[number] = f"{frame.place} reaches ttnn through a wrapper, which may add arguments"
    return reasons
