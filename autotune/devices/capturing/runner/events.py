"""The runner's side of the files of events. Each process writes one of its own."""

import json
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

STOP_FILE = "stop"  # once it exists, the tuner ends all of the script's processes
CANNOT_WRITE = 122  # the exit code of a process whose events found no room


class Events:
    """The events of the process that is running, which after a fork is the child."""

    def __init__(self, folder: str) -> None:
        self._folder = Path(folder)
        self._descriptors: dict[int, int] = {}  # by process

    def write(self, kind: str, value: object) -> None:
        process, rest = os.getpid(), json.dumps([kind, value]).encode() + b"\n"
        try:
            if process not in self._descriptors:
                flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND
                self._descriptors[process] = os.open(self._folder / f"{process}.jsonl", flags, 0o600)
            while rest:
                rest = rest[os.write(self._descriptors[process], rest) :]
        except OSError:
            os._exit(CANNOT_WRITE)

    def stop(self, kind: str, value: object) -> NoReturn:
        """End the script after one last event. It could catch an exception."""
        self.write(kind, value)
        with suppress(OSError, ValueError, AttributeError):  # the script may have closed or replaced it
            sys.stdout.flush()
        with suppress(OSError):
            (self._folder / STOP_FILE).touch()
        os._exit(0)


class Numbering:
    """Numbers the distinct values of one kind, and writes each as an event when it first comes up."""

    def __init__(self, events: Events, kind: str) -> None:
        self._events, self._kind = events, kind
        self._numbers: dict[str, int] = {}

    def number(self, value: object) -> int:
        key = repr(value)
        if key not in self._numbers:
            self._numbers[key] = len(self._numbers)
            self._events.write(self._kind, value)
        return self._numbers[key]


def message_of(error: BaseException) -> str:
    """An exception's message on one line, without the C++ backtrace that ttnn appends."""
    return " ".join(str(error).partition("backtrace:")[0].split())[:600]
