"""Running a captured script again, on the mock, through the tuned calls."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from autotune.devices.capturing.launch import ON_THE_MOCK, ScriptRun, launch
from autotune.devices.capturing.runner.kinds import may_be_tuned
from autotune.devices.capturing.scripts import Script, captured_source, own_capture
from autotune.devices.capturing.side_effects import on_undiverted
from autotune.devices.toolchain.mock.environment import Installation, find_ttnn
from autotune.devices.vocabulary import DeviceRequest
from autotune.readers.capture.files import load_recording
from autotune.readers.capture.listing import captured_board
from autotune.readers.capture.recording import Recording
from autotune.support.wording import counted
from cost_models.errors import InputError
from cost_models.problem.hardware import Board
from cost_models.vocabulary import DeviceKind

# A replay may take this long, and so many times as long as the capture did.
GRACE_S, PATIENCE = 120, 5
NOT_OWN = (
    "The script was not replayed, since this capture was not made by you on this machine, or has been edited; "
    "run `autotune capture` again to have the tuned calls tried."
)


class ReplayStatus(StrEnum):
    """What a replay has shown of the tuned calls."""

    PASSED = "passed"  # each of them ran
    FAILED = "failed"  # one of them, or the script because of them
    NOT_CHECKED = "not checked"  # some did not run, through no fault of theirs


class ReplayFailure(NamedTuple):
    """Something that went wrong because calls were tuned."""

    entry: int | None  # its place in the module's ENTRIES; None if no one entry can be blamed
    message: str


@dataclass(frozen=True, kw_only=True)
class Replay:
    """The outcome of a replay. None of its text comes from the script's arguments or messages, so it may be stored."""

    status: ReplayStatus
    hits: int = 0
    misses: int = 0
    failures: tuple[ReplayFailure, ...] = ()
    note: str = ""  # why it was not checked, or how it differed from the capture


@dataclass(frozen=True, kw_only=True)
class TunedRun:
    """What a script did under a `tuned_matmuls.py`, over all of its processes."""

    run: ScriptRun
    hits: Counter[int]  # by entry
    misses: Counter[tuple[str, str]]  # by place and reason
    failures: dict[int, str]  # by entry


def run_tuned(
    script: Script,
    ttnn: Installation,
    board: Board,
    module: Path,
    *,
    chips: int,
    request: DeviceRequest = ON_THE_MOCK,
    installs: bool = True,
    sources: Mapping[Path, str] = {},
    last_call: int | None = None,
    timeout_s: float,
    echo: Callable[[str], None] | None = None,
) -> TunedRun:
    """Run the script to its end, or until it has made `last_call` calls of the ops that may be tuned."""
    job = {"module": str(module.absolute()), "installs": installs, "last_call": last_call}
    variables = {"TUNED_MATMULS": "on" if request.kind is DeviceKind.MOCK else "compare"}
    run = launch(
        script,
        ttnn,
        board,
        chips=chips,
        request=request,
        job=job,
        variables=variables,
        sources=sources,
        timeout_s=timeout_s,
        echo=echo,
    )
    if run.finished is None:
        raise KeyboardInterrupt
    hits: Counter[int] = Counter()
    misses: Counter[tuple[str, str]] = Counter()
    for entry, calls in run.all("hit"):
        hits[int(entry)] += calls
    for place, reason, calls in run.all("miss"):
        misses[place, reason] += calls
    failures = {int(entry): message for entry, message, _ in run.all("failure")}
    return TunedRun(run=run, hits=hits, misses=misses, failures=failures)


def replay(
    capture: Path,
    module: Path,
    *,
    sources: Mapping[Path, str] = {},
    installs: bool,
    expected: Mapping[int, int],
    notify: Callable[[str], None] = lambda message: None,
) -> Replay:
    """Run the script of a capture that this user has made, up to its last captured call.

    `module` is a `tuned_matmuls.py`, which either `installs` itself or is imported by `sources`: texts that the script
    sees in place of those files. `expected` has the number of captured calls that each entry should serve; a traced
    call counts once. A tuned call that fails gives way to the script's own, so one run finds all that fail.
    """
    own, recording = own_capture(capture), load_recording(capture)
    if own is None:
        return Replay(status=ReplayStatus.NOT_CHECKED, note=NOT_OWN)
    script = own.script
    last_call = sum(may_be_tuned(op.name) for op in recording.ops)
    try:
        ttnn = _ttnn_of(script)
        notify(f"Replaying {script.name} on the mock, in {script.folder}")
        tuned = run_tuned(
            script,
            ttnn,
            captured_board(recording),
            module,
            chips=recording.chips,
            installs=installs,
            sources=sources,
            last_call=last_call,
            timeout_s=GRACE_S + PATIENCE * own.busy_s,
        )
    except InputError as error:
        return Replay(status=ReplayStatus.NOT_CHECKED, note=f"The script was not replayed: {error}.")
    for sentence in on_undiverted(tuned.run.all("program"), tuned.run.changed):
        notify(sentence)
    if tuned.run.problem_in_full != tuned.run.problem:
        notify(f"The script {tuned.run.problem_in_full}")
    return _judged(tuned, recording, expected, list(_changes(capture, recording, ttnn)))


def _ttnn_of(script: Script) -> Installation:
    folder = Path(script.folder)
    python_path = script.variables.get("PYTHONPATH", "")
    if not (folder if script.command[0] == "-m" else folder / script.command[0]).exists() or not folder.is_dir():
        raise InputError("it is no longer there; capture it again where it is now")
    if not Path(script.python).exists():
        raise InputError("its Python is no longer there; capture it again")
    try:
        return find_ttnn(Path(script.python), python_path=python_path, cwd=folder)
    except InputError:
        raise InputError("its Python no longer has ttnn; capture it again") from None


def _judged(tuned: TunedRun, recording: Recording, expected: Mapping[int, int], notes: list[str]) -> Replay:
    failures = [ReplayFailure(*each) for each in tuned.failures.items()]
    if harm := _harm(tuned, recording):
        failures.append(ReplayFailure(None, harm))
    missing = (Counter(expected) - tuned.hits).total()
    if failures:
        status = ReplayStatus.FAILED
    elif missing or not tuned.hits:
        status = ReplayStatus.NOT_CHECKED
        notes.insert(0, _why_not_checked(tuned, missing, sum(expected.values())))
    else:
        status = ReplayStatus.PASSED
    for (place, reason), _ in tuned.misses.most_common(1):
        notes.append(f"The most frequent miss is at {place}: {reason}.")
    hits, misses = tuned.hits.total(), tuned.misses.total()
    return Replay(status=status, hits=hits, misses=misses, failures=tuple(failures), note=" ".join(notes))


def _harm(tuned: TunedRun, recording: Recording) -> str:
    """What the tuned calls seem to have done to the script: a refusal that is new, or a crash."""
    known, calls = set(), 0
    for op in recording.ops:
        calls += may_be_tuned(op.name)
        if op.error:
            known.add((op.error, calls))
    is_affected = False
    for kind, value in (event for events in tuned.run.processes for event in events):
        is_affected |= kind == "hit"
        is_new = kind == "refusal" and (value["error"], value["calls"]) not in known
        if is_new and (is_affected or value["name"].endswith(".weight")):
            return f"The script's {value['name']} raised {value['error']}, which it had not when it was captured."
    has_crashed = tuned.run.problem.startswith("crashed") and tuned.run.last("call")
    return f"The script {tuned.run.problem}." if has_crashed else ""


def _why_not_checked(tuned: TunedRun, missing: int, expected: int) -> str:
    if not expected:
        return "No call is tuned, so there was nothing to try."
    cause = tuned.run.problem or ("made other calls than were captured" if tuned.misses else "ended without them")
    return (
        f"{missing:,} of {counted(expected, 'tuned call')} did not run, since the script {cause}. "
        "It runs with this command's environment; set any variable that it had when it was captured."
    )


def _changes(capture: Path, recording: Recording, ttnn: Installation) -> Iterator[str]:
    source = captured_source(capture)
    for file in source.changed if source else ():
        yield f"{file.name} has changed since it was captured."
    if ttnn.version != recording.ttnn_version:
        yield f"The script was captured with ttnn {recording.ttnn_version}, and replayed with {ttnn.version}."
