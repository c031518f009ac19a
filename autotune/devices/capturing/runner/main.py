"""Sets up the hooks, and then runs the script as `python SCRIPT` or `python -m MODULE` would."""

import json
import runpy
import sys
import traceback
from pathlib import Path
from typing import Any

from .devices import stub_queue_events, stub_traces, watch_openings
from .events import Events, message_of
from .hooks import Observer, observe
from .recorder import Recorder
from .stacks import is_users_file
from .trial import Trial


def main(job_file: str) -> None:
    job = json.loads(Path(job_file).read_text(encoding="utf-8"))
    events = Events(job["events"])
    watch_openings(events, job)
    stub_traces(events)
    stub_queue_events()
    observer: Observer = Trial(events, job) if "tuned_matmuls" in job else Recorder(events, job["max_ops"])
    observe(observer)
    exit_code, message = _run(job["command"])
    observer.finish()
    events.write("end", {"exit_code": exit_code, "message": message})


def _run(command: list[str]) -> tuple[int, str]:
    try:
        if command[0] == "-m":
            sys.argv[:] = command[1:]
            sys.path.insert(0, str(Path.cwd()))
            runpy.run_module(command[1], run_name="__main__", alter_sys=True)
        else:
            sys.argv[:] = command
            sys.path.insert(0, str(Path(command[0]).resolve().parent))
            runpy.run_path(str(Path(command[0]).absolute()), run_name="__main__")
    except SystemExit as ending:
        if ending.code is None or isinstance(ending.code, int):
            return int(ending.code or 0), ""
        print(ending.code, file=sys.stderr)
        return 1, str(ending.code)
    except BaseException as error:
        return 1, _report(error)
    return 0, ""


def _report(error: Any) -> str:
    """Print the traceback of the script's own frames. Returns the error, with the last of them."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if is_users_file(frame.filename)]
    lines = [*traceback.format_list(frames), *traceback.format_exception_only(error)]
    print("Traceback (most recent call last):\n", *lines, sep="", end="", file=sys.stderr)
    place = f"{Path(frames[-1].filename).name}:{frames[-1].lineno}: " if frames else ""
    return place + message_of(error)
