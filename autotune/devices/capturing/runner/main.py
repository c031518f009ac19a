"""Prepares a process for the script, and runs it as `python SCRIPT` or `python -m MODULE` would."""

import atexit
import importlib
import json
import os
import resource
import runpy
import sys
import traceback
from functools import cache, partial
from pathlib import Path
from typing import Any

from .call_sites import is_users_file
from .diversion import divert
from .events import Events, message_of
from .imports import FixedFinder, after_import
from .kinds import MODULE
from .outside import pin_variables, watch_programs
from .overlay import Overlay


@cache
def prepare(job_file: str) -> tuple[Events, dict[str, Any]]:
    """Every Python of the run calls this as it starts."""
    job = json.loads(Path(job_file).read_text(encoding="utf-8"))
    events = Events(job["events"])
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a crash would leave its core among the user's files
    if not job["is_card"]:
        pin_variables(events, job["variables"], tuple(job["pinned_prefixes"]))
    divert(Overlay(job["scratch"], cache(partial(events.write, "diverted"))))
    watch_programs(events, job["site"])
    if "module" in job:
        sys.meta_path.insert(0, FixedFinder(MODULE, job["module"]))
        after_import(MODULE, partial(_observe_replay, events, job))
    after_import("ttnn", lambda _: _observe(events, job))
    return events, job


def _observe(events: Events, job: dict[str, Any]) -> None:
    from .devices import MockWatch
    from .hooks import Hooks
    from .recorder import Recorder

    def new_recorder() -> Recorder:
        recorder = Recorder(events, watch, job["max_ops"])
        atexit.register(recorder.finish)
        return recorder

    if not job["is_card"]:  # a simulator has no traces either
        watch = MockWatch(events, job)
    if "module" not in job:
        Hooks(new_recorder).hook_ttnn()
    elif MODULE not in sys.modules:  # otherwise a patched source is importing it, and it has imported ttnn
        importlib.import_module(MODULE)


def _observe_replay(events: Events, job: dict[str, Any], module: Any) -> None:
    from .replayer import hook_replay

    hook_replay(events, job, module)


def main(job_file: str) -> None:
    events, job = prepare(job_file)
    process = os.getpid()
    ending: dict[str, Any] = {}

    def end() -> None:
        """Runs once the script's threads and its own exit functions have."""
        if os.getpid() == process:
            events.write("end", ending)
        if not job["is_card"]:  # unloading ttnn prints pages of leaks, and in a forked child it never ends
            os._exit(ending.get("exit_code", 1) % 256)

    atexit.register(end)
    ending |= _run(job["command"])
    sys.exit(ending["exit_code"])


def _run(command: list[str]) -> dict[str, Any]:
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
            return {"exit_code": int(ending.code or 0)}
        print(ending.code, file=sys.stderr)
        return {"exit_code": 1, "message": str(ending.code)}
    except BaseException as error:
        return {"exit_code": 1, **_report(error)}
    return {"exit_code": 0}


def _report(error: Any) -> dict[str, Any]:
    """Print the traceback of the script's own frames, and describe the error."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if is_users_file(frame.filename)]
    lines = [*traceback.format_list(frames), *traceback.format_exception_only(error)]
    print("Traceback (most recent call last):\n", *lines, sep="", end="", file=sys.stderr)
    place = f"{Path(frames[-1].filename).name}:{frames[-1].lineno}: " if frames else ""
    return {"error": place + type(error).__name__, "message": message_of(error)}
