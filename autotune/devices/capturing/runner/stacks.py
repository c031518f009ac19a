"""Which of the script's lines led to a call."""

import linecache
import re
import sys
import sysconfig
from functools import cache
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

import ttnn

from .events import Events
from .source import Place, branch_line, naming

_OURS = tuple(f"{Path(file).parent}/" for file in (__file__, ttnn.__file__))
_STANDARD_LIBRARY = f"{sysconfig.get_path('stdlib')}/"
_INSTALLED = re.compile(r"/(?:site|dist)-packages/(\w+)")
_PLUMBING = ("torch", "pytest", "_pytest", "pluggy")  # other installed packages may be the model itself


@cache
def is_users_file(name: str) -> bool:
    if name.startswith(("<", *_OURS)):
        return False
    installed = _INSTALLED.search(name)
    return installed[1] not in _PLUMBING if installed else not name.startswith(_STANDARD_LIBRARY)


class Stacks:
    """Numbers each place from which a call is made. Two calls on one line are two places."""

    def __init__(self, events: Events) -> None:
        self._events = events
        self._places: list[Place] = []
        self._numbers: dict[Place, int] = {}
        self._positions: dict[int, tuple[CodeType, list[Any]]] = {}  # by id, since a long script is slow to hash

    def current(self) -> list[int]:
        """Innermost first."""
        frame: FrameType | None = sys._getframe()
        stack = []
        while frame is not None:
            if is_users_file(frame.f_code.co_filename):
                stack.append(self._number(Place(frame.f_code.co_filename, frame.f_lineno, self._end_of_call(frame))))
            frame = frame.f_back
        return stack

    def branch(self, stack: list[int]) -> str:
        """Where the script branches on what the call with that stack returns, if its source shows that it does."""
        lines = ((self._places[number].file, branch_line(self._places[number])) for number in stack)
        return next((f"{Path(file).name}:{line}" for file, line in lines if line), "")

    def _end_of_call(self, frame: FrameType) -> object:
        code = frame.f_code
        if not hasattr(code, "co_positions"):  # before Python 3.11
            return frame.f_lasti
        if id(code) not in self._positions:
            self._positions[id(code)] = (code, list(code.co_positions()))
        return self._positions[id(code)][1][frame.f_lasti // 2][1::2]

    def _number(self, place: Place) -> int:
        if place not in self._numbers:
            self._numbers[place] = len(self._places)
            self._places.append(place)
            text = linecache.getline(place.file, place.line).strip()[:200]
            self._events.write("frame", {"file": place.file, "line": place.line, "text": text, **naming(place)})
        return self._numbers[place]
