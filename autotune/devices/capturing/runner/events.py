"""The runner's side of the file of events."""

import json
import os
import sys
from pathlib import Path
from typing import NoReturn


class Events:
    def __init__(self, path: str) -> None:
        self._file = Path(path).open("w", buffering=1, encoding="utf-8")  # noqa: SIM115 (open until the process ends)

    def write(self, kind: str, value: object) -> None:
        self._file.write(json.dumps([kind, value]) + "\n")

    def stop(self, kind: str, value: object) -> NoReturn:
        """End the process after one last event. A script could catch an exception."""
        self.write(kind, value)
        sys.stdout.flush()
        os._exit(0)


def message_of(error: BaseException) -> str:
    """On one line, without the C++ backtrace that ttnn appends."""
    text = " ".join(str(error).partition("backtrace:")[0].split())
    return f"{type(error).__name__}: {text[:600]}" if text else type(error).__name__
