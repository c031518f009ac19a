"""Running a captured script again, on the mock, through the tuned calls."""

import shlex
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from autotune.devices.capturing.launch import DEFAULT_TIMEOUT_S, Launch, launch
from autotune.devices.capturing.record import file_digests
from autotune.devices.toolchain.mock.environment import find_ttnn
from autotune.readers.capture.listing import captured_board
from autotune.readers.capture.recording import Recording, Script
from cost_models.errors import InputError


class Failure(NamedTuple):
    entry: int | None  # its place in the module's ENTRIES; None if no one entry can be blamed
    message: str


@dataclass(frozen=True, kw_only=True)
class Replay:
    ran: bool
    hits: int = 0
    misses: int = 0
    failures: tuple[Failure, ...] = ()
    note: str = ""  # why it did not run, or how it differed from the capture

    @property
    def passed(self) -> bool:
        """No tuned call failed, and the script got as far as when it was captured."""
        return self.ran and not self.failures


def replay(recording: Recording, module: Path, *, notify: Callable[[str], None] | None = None) -> Replay:
    """`module` is a `tuned_matmuls.py`. A tuned call that fails gives way to the original, so one run finds all."""
    script = recording.script
    try:
        _require_files(script)
        ttnn = find_ttnn(Path(script.python), python_path=script.python_path, cwd=Path(script.folder))
    except InputError as error:
        return Replay(ran=False, note=f"The script was not replayed: {error}.")
    if notify:
        notify(f"Replaying on the mock, in {script.folder}: {shlex.join((script.python, *script.command))}")
    calls = sum(op.multiplies for op in recording.ops)
    job = {"tuned_matmuls": str(module.absolute()), "calls": calls, "stops": recording.was_stopped}
    job["may_crash"] = recording.problem.startswith("crashed")
    run = launch(script, ttnn, captured_board(recording), chips=recording.chips, job=job, timeout_s=DEFAULT_TIMEOUT_S)
    if run.finished is None:
        raise KeyboardInterrupt
    tried = run.last("tried") or {"calls": 0, "hits": {}, "misses": [], "failures": {}}
    failures = [Failure(int(entry), message) for entry, message in tried["failures"].items()]
    notes = _changes(recording, ttnn.version)
    if tried["misses"]:
        notes.append("The most frequent miss is at {name}: {reason}.".format(**tried["misses"][0]))
    if problem := _new_problem(run, recording, got_as_far=tried["calls"] >= calls):
        if run.last("tried") and not tried["calls"]:  # so no tuned call is to blame
            return Replay(ran=False, note=" ".join([f"The replay ended before its first matmul. {problem}", *notes]))
        failures.append(Failure(None, problem))
    return Replay(
        ran=True,
        hits=sum(tried["hits"].values()),
        misses=sum(miss["calls"] for miss in tried["misses"]),
        failures=tuple(failures),
        note=" ".join(notes),
    )


def _require_files(script: Script) -> None:
    program = () if script.command[0] == "-m" else (Path(script.folder, script.command[0]),)
    for path in (Path(script.folder), *program, Path(script.python)):
        if not path.exists():
            raise InputError(f"{path} is no longer there; capture it again where it is now")


def _new_problem(run: Launch, recording: Recording, *, got_as_far: bool) -> str:
    """A script that failed when it was captured, as one that checks its values does, may fail again in that way."""
    if not run.problem:
        return ""
    refused = [value for kind, value in run.events if kind == "op_failed"]
    if len(refused) > sum(bool(op.error) for op in recording.ops):
        return "The script's {} failed: {}".format(*refused[-1])
    return "" if recording.problem and got_as_far else f"The script {run.problem}."


def _changes(recording: Recording, ttnn_version: str) -> list[str]:
    before = recording.script.digests
    now = file_digests(before)
    notes = [
        f"{Path(file).name} has changed since it was captured." for file in before if now.get(file) != before[file]
    ]
    if ttnn_version != recording.ttnn_version:
        notes.append(f"The script was captured with ttnn {recording.ttnn_version}, and replayed with {ttnn_version}.")
    return notes
