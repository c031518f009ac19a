"""Ends the processes of one workspace and removes its folder.

Run as a script, it first waits for a line from its owner, or for the end of input that even a killed owner sends.
"""

import shutil
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

# Descendants inherit this variable. It finds a simulator that its driver has detached, which a process group does not.
MARK = "AUTOTUNE_WORKSPACE"
PATIENCE_S = 10  # a process stuck in a card's driver cannot be killed, and must not hold us for ever


def marked_processes(folder: Path) -> list[psutil.Process]:
    """The live processes that the workspace in `folder` started, and their descendants."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get(MARK) == str(folder):
                found.append(process)
    return found


def end_processes(folder: Path) -> None:
    """Kill until two looks in a row find none: a process shows no environment while it is in `exec`."""
    deadline = time.monotonic() + PATIENCE_S
    empty_looks = 0
    while empty_looks < 2 and time.monotonic() < deadline:
        processes = marked_processes(folder)
        empty_looks = 0 if processes else empty_looks + 1
        for process in processes:
            with suppress(psutil.Error):
                process.kill()
        time.sleep(0.01)


if __name__ == "__main__":
    sys.stdin.readline()
    end_processes(Path(sys.argv[1]))
    shutil.rmtree(sys.argv[1], ignore_errors=True)
