"""Which of the script's expressions led to a call."""

import re
import sys
import sysconfig
from collections.abc import Iterator
from functools import cache
from itertools import dropwhile
from pathlib import Path
from types import CodeType, FrameType

from .branches import branch_line
from .events import Events
from .expressions import Expression, expression_at
from .subjects import naming, scope_at
from .values import gives_just, is_returned, names_op, takes_callees_value

_RUNNER = f"{Path(__file__).parent}/"
_OP_OBJECTS, _OPERATORS = (
    "/ttnn/decorators.py",
    "/ttnn/operations/matmul.py",
)  # where ttnn passes a call on
_TUNED_MODULE = "/tuned_matmuls.py"
_STANDARD_LIBRARY = f"{sysconfig.get_path('stdlib')}/"
_INSTALLED = re.compile(r"/(?:site|dist)-packages/(\w+)")
_PLUMBING = ("torch", "pytest", "_pytest", "pluggy")  # other installed packages may be the model itself


@cache
def is_users_file(name: str) -> bool:
    ttnn_file = getattr(sys.modules.get("ttnn"), "__file__", None)
    is_ttnn = ttnn_file and Path(name).is_relative_to(Path(ttnn_file).parent)
    if is_ttnn or name.startswith(("<", _RUNNER)) or name.endswith(_TUNED_MODULE):
        return False
    installed = _INSTALLED.search(name)
    return installed[1] not in _PLUMBING if installed else not name.startswith(_STANDARD_LIBRARY)


def _frames() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        yield frame
        frame = frame.f_back


class CallSites:
    """Numbers each expression from which a call is made. Two calls on one line are two sites."""

    def __init__(self, events: Events) -> None:
        self._events = events
        self._sites: list[tuple[str, Expression | None]] = []
        self._by_source: dict[object, int] = {}  # Python may compile one expression to several instructions
        self._by_instruction: dict[tuple[int, int], tuple[int, CodeType]] = {}  # the code is held, to keep its id

    def stack(self) -> list[int]:
        """The sites that lead here, innermost first."""
        return [self._number(frame) for frame in _frames() if is_users_file(frame.f_code.co_filename)]

    def handed_up(self) -> int:
        """How many of those sites, from the innermost, have the present call's result as their own value."""
        count = 0
        for _, expression in self._callers():
            if expression is None or not takes_callees_value(expression):
                break
            count += 1
            if not is_returned(expression):
                break
        return count

    def is_direct(self, name: str, positional: int, keywords: set[str]) -> bool:
        """Whether another function, put in the innermost site's place, would get the present call's arguments."""
        frame, expression = next(self._callers(_OPERATORS), (sys._getframe(), None))
        return expression is not None and (
            names_op(expression, frame, name) or gives_just(expression, positional, keywords)
        )

    def _callers(self, *wrappers: str) -> Iterator[tuple[FrameType, Expression | None]]:
        """Each frame from the one that called the op, with its expression if it is in the user's source."""

        def only_passes_on(frame: FrameType) -> bool:
            file = frame.f_code.co_filename
            return file.startswith(_RUNNER) or file.endswith((_OP_OBJECTS, _TUNED_MODULE, *wrappers))

        for frame in dropwhile(only_passes_on, _frames()):
            yield frame, self._sites[self._number(frame)][1] if is_users_file(frame.f_code.co_filename) else None

    def branch(self, stack: list[int]) -> str:
        """Where the script branches on what the call with that stack returns, if its source shows that it does."""
        for file, expression in map(self._sites.__getitem__, stack):
            if expression and (line := branch_line(expression)):
                return f"{Path(file).name}:{line}"
        return ""

    def _number(self, frame: FrameType) -> int:
        instruction = id(frame.f_code), frame.f_lasti
        if instruction not in self._by_instruction:
            self._by_instruction[instruction] = self._describe(frame), frame.f_code
        return self._by_instruction[instruction][0]

    def _describe(self, frame: FrameType) -> int:
        file = str(Path(frame.f_code.co_filename).absolute())
        expression = expression_at(frame)
        key = file, expression.node if expression else (frame.f_lineno, frame.f_lasti)
        if key not in self._by_source:
            self._by_source[key] = len(self._sites)
            self._sites.append((file, expression))
            found = expression.span | naming(expression) if expression else {"scope": scope_at(frame)}
            self._events.write("frame", {"file": file, "line": frame.f_lineno or 0, **found})
        return self._by_source[key]
