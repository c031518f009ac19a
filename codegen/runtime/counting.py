"""Counts of events, added up over a process and its children.

Each process counts in files that it maps into memory, in one folder that they share. So the counts of a child that is
killed, as servers end their workers, are there all the same.
"""

import collections
import contextlib
import json
import mmap
import multiprocessing.util
import os
import secrets
import shutil
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from codegen.runtime.table import DIGEST

_PAGE_EVENTS = 4096  # a file holds so many 8-byte counts, and then a line for each that says what it counts
_PAGE_BYTES = 8 * _PAGE_EVENTS


class Tally:
    """The counts of this process."""

    def __init__(self) -> None:
        self._lock = lock = threading.Lock()
        self._slots: dict[str, tuple[memoryview, int]] = {}
        self._files: list[Path] = []
        # A forked child starts from nothing. Python keeps these hooks for ever, so none may refer to this module.
        os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)
        os.register_at_fork(after_in_child=self._slots.clear)
        os.register_at_fork(after_in_child=self._files.clear)

    def add(self, event: str) -> None:
        with self._lock:
            counts, slot = self._slots.get(event) or self._new_slot(event)
            counts[slot] += 1

    def totals(self, *, children: bool) -> list[tuple[dict[str, Any], int]]:
        """Each event with its count, the most frequent first."""
        with self._lock:
            totals = collections.Counter({event: counts[slot] for event, (counts, slot) in self._slots.items()})
            others = sorted(set(shared_folder().glob("*.counts")) - set(self._files)) if children else []
        for content in map(Path.read_bytes, others):
            events = content[_PAGE_BYTES:].decode().split("\n")[:-1]
            if events:
                totals.update(dict(zip(events, memoryview(content[:_PAGE_BYTES]).cast("Q"), strict=False)))
        return [(json.loads(event), count) for event, count in totals.most_common()]

    def _new_slot(self, event: str) -> tuple[memoryview, int]:
        slot = len(self._slots) % _PAGE_EVENTS
        if slot == 0:
            self._files.append(shared_folder() / f"{secrets.token_hex(8)}.counts")
            self._page = memoryview(self._mapped(self._files[-1])).cast("Q")
        with contextlib.suppress(OSError), self._files[-1].open("a", encoding="ascii") as file:
            print(event, file=file)
        self._slots[event] = self._page, slot
        return self._page, slot

    def _mapped(self, file: Path) -> mmap.mmap:
        try:
            file.parent.mkdir(mode=0o700, exist_ok=True)
            file.write_bytes(bytes(_PAGE_BYTES))
            with file.open("r+b") as opened:
                return mmap.mmap(opened.fileno(), _PAGE_BYTES)
        except OSError:  # a full disk must not stop the model
            return mmap.mmap(-1, _PAGE_BYTES)


TALLY = Tally()


def event_text(kind: str, **details: Any) -> str:
    return json.dumps({"event": kind, **details})


def shared_folder() -> Path:
    return Path(os.environ[f"TUNED_MATMULS_{DIGEST}"])


def share_counts(print_report: Callable[[], None], *, afresh: bool) -> Any:
    """The first process to load the module names the folder, and at its exit reports for all. Returns that action."""
    if f"TUNED_MATMULS_{DIGEST}" in os.environ and not afresh:
        return None
    parent = "/tmp"
    with contextlib.suppress(OSError):  # a container with no folder to write in must still load the model
        parent = tempfile.gettempdir()
    folder = Path(parent, f"tuned_matmuls-{secrets.token_hex(8)}")
    os.environ[f"TUNED_MATMULS_{DIGEST}"] = str(folder)
    at_exit(lambda: shutil.rmtree(folder, ignore_errors=True), priority=-2)
    return at_exit(print_report)


def at_exit(function: Callable[[], None], *, priority: int = -1) -> Any:
    """Unlike atexit, this also works in a process of multiprocessing, and waits for its children."""
    return multiprocessing.util.Finalize(None, function, exitpriority=priority)
