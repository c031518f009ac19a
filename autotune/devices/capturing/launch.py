"""One run of a script on the mock or another device, under the runner."""

import errno
import json
import os
import shutil
import signal
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from autotune.devices.capturing.kernel_builds import EchoUntilBuildFails, build_failure
from autotune.devices.capturing.runner.events import CANNOT_WRITE, STOP_FILE
from autotune.devices.capturing.scripts import KEPT_VARIABLES, Script
from autotune.devices.capturing.side_effects import changed_files, on_diverted, on_pinned, on_undiverted
from autotune.devices.environments import ttnn_stack, with_grid_of
from autotune.devices.toolchain.mock.cluster import N300, machine_of
from autotune.devices.toolchain.mock.environment import MISDIRECTING_PREFIXES, Installation
from autotune.devices.toolchain.repairs.health import Fault, simulator_fault
from autotune.devices.vocabulary import DeviceRequest
from autotune.support.processes import MAX_OUTPUT_BYTES, Ending, Finished, workspace
from cost_models.errors import InputError
from cost_models.problem.hardware import Board
from cost_models.vocabulary import DeviceKind, Grid

DEFAULT_TIMEOUT_S = 3600
ON_THE_MOCK = DeviceRequest(kind=DeviceKind.MOCK)
ETHERNET_DISPATCH = (N300, Grid(8, 8))  # the one card whose grid needs it; with worker dispatch it has a row less
LEAST_FREE_BYTES = 2**18  # with less than this, a failure is the disk's
NO_ROOM = (
    "the temporary folder ran out of space; it takes all that the script writes, "
    "so free some there, or set TMPDIR to a larger one"
)
# Lines as they are printed, and after a crash the script's own stack in place of those of ttnn's C++ and of MPI.
PLAIN_OUTPUT = {
    "PYTHONUNBUFFERED": "1",
    "PYTHONFAULTHANDLER": "1",
    "TT_METAL_DISABLE_BACKTRACE": "1",
    "OMPI_MCA_opal_signal": "",
}
# No bytecode is saved, and Hugging Face downloads through Python, whose files are diverted.
NO_OTHER_WRITES = {"PYTHONDONTWRITEBYTECODE": "1", "HF_HUB_DISABLE_XET": "1", "HF_HUB_ENABLE_HF_TRANSFER": "0"}
# Imports the runner under a name of its own, and leaves nothing of autotune on the script's path.
LOAD_RUNNER = """
import importlib.util, sys
if "_autotune_runner" not in sys.modules:
    spec = importlib.util.spec_from_file_location("_autotune_runner", {package!r})
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
runner = importlib.import_module("_autotune_runner.main")
"""
START = 'import sys\ndel sys.path[:sys.path[0] == ""]' + LOAD_RUNNER + "runner.main({job!r})"
# Every Python that the script starts imports this first. It then gives way to the user's own, if there is one.
SITECUSTOMIZE = (
    LOAD_RUNNER
    + """
runner.prepare({job!r})
sys.path[:] = [folder for folder in sys.path if folder != {site!r}]
ours = sys.modules.pop("sitecustomize")
if importlib.util.find_spec("sitecustomize"):
    import sitecustomize
sys.modules.setdefault("sitecustomize", ours)
"""
)

Event = tuple[str, Any]


@dataclass(frozen=True, kw_only=True)
class ScriptRun:
    """What the runner told of one run."""

    processes: list[list[Event]]  # the events of each
    finished: Finished | None  # None if the user interrupted it
    busy_s: float  # until its last event
    changed: tuple[Path, ...] = ()  # files in its folder, although it was diverted
    simulator_fault: Fault | None = None
    has_installed_compiler: bool = False  # the toolchain's built its kernels

    def all(self, kind: str) -> list[Any]:
        return [value for events in self.processes for name, value in events if name == kind]

    def last(self, kind: str) -> Any:
        return next(reversed(self.all(kind)), None)

    @property
    def was_stopped(self) -> bool:
        is_cut = self.finished is None or self.finished.ending is not Ending.EXITED or self.last("too_long")
        return bool(is_cut) and self.last("end") is None

    @property
    def problem(self) -> str:
        """What went wrong, as the end of a sentence that starts with "The script", and with none of its own words."""
        if (end := self.last("end")) is not None:
            if "error" in end:
                return f"failed: {end['error']}"
            return f"failed with exit code {end['exit_code']}" if end["exit_code"] else ""
        if self.finished is None:
            return "was interrupted"
        if fault := self.simulator_fault:
            return f"{'hangs' if fault.is_deadlock else 'made the simulator stop'}: {fault.summary}"
        if ops := self.last("too_long"):
            return f"was stopped at the limit of {ops:,} ops"
        if self.finished.ending is Ending.TIMED_OUT:
            return "was stopped at its time limit"
        if self.finished.ending is Ending.FLOODED:
            return f"was stopped for printing more than {MAX_OUTPUT_BYTES // 2**20} MiB"
        code = self.finished.exit_code or 0
        if code == -signal.SIGKILL:
            return "was killed, as happens when memory runs out"
        if code < 0:
            return f"crashed ({signal.strsignal(-code)})"
        return f"failed with exit code {code}" if code else ""

    @property
    def problem_in_full(self) -> str:
        """The problem with the script's own message, which may hold a secret. It is for the screen, and no file."""
        if (end := self.last("end")) is not None:
            message = self.build_failure or end.get("message")
        else:
            message = self.finished and (self.finished.exit_code or 0) > 0 and self.finished.last_lines(1)
        return f"{self.problem}: {message}" if message and self.problem else self.problem

    @property
    def build_failure(self) -> str:
        """Which kernel did not compile and why, if that is what ended the script."""
        message = (self.last("end") or {}).get("message", "")
        return build_failure(message, self.finished.output if self.finished else "")

    def side_effects(self) -> Iterator[str]:
        """Sentences on what the script changed or tried to change, for the screen."""
        yield from on_diverted(self.all("diverted"))
        yield from on_undiverted(self.all("program"), self.changed)
        yield from on_pinned(self.all("pinned"))


def launch(
    script: Script,
    ttnn: Installation,
    board: Board,
    *,
    chips: int,
    request: DeviceRequest = ON_THE_MOCK,
    job: Mapping[str, object],
    variables: Mapping[str, str],
    sources: Mapping[Path, str] = {},
    timeout_s: float,
    echo: Callable[[str], None] | None = None,
) -> ScriptRun:
    """`job` is what the runner's observer needs. The script sees `sources` in place of those files.

    Ctrl-C ends the script, and keeps its events.
    """
    with workspace() as space:
        folder, began = space.folder.resolve(), time.time()
        events = folder / "events"
        try:
            stack = with_grid_of(board, ttnn_stack(request, board, folder, chips=chips, ttnn=ttnn))
            environment = stack.environment | PLAIN_OUTPUT
            environment = {name: value for name, value in environment.items() if name not in KEPT_VARIABLES}
            environment |= script.variables | dict(variables) | NO_OTHER_WRITES
            job = {"command": script.command, **_machine(board, chips, stack.kind), **job}
            start = _prepare(folder, job, environment, sources)
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise InputError(NO_ROOM) from None
            raise
        try:
            finished = space.run(
                [ttnn.python, "-c", start],
                environment=environment,
                timeout_s=timeout_s,
                abandon_if=lambda: (events / STOP_FILE).exists() or simulator_fault(folder) is not None,
                cwd=Path(script.folder),
                echo=EchoUntilBuildFails(echo) if echo else None,
            )
        except KeyboardInterrupt:
            finished = None
        files = sorted(events.glob("*.jsonl"))
        busy_s = max((file.stat().st_mtime - began for file in files), default=0)
        fault = simulator_fault(folder) if finished and finished.ending is Ending.ABANDONED else None
        run = ScriptRun(
            processes=list(map(_read_events, files)),
            finished=finished,
            busy_s=busy_s,
            changed=changed_files(Path(script.folder), began, scratch=folder),
            simulator_fault=fault,
            has_installed_compiler=stack.has_installed_compiler,
        )
        if (finished and finished.exit_code == CANNOT_WRITE and not run.last("end")) or _ran_out_of_room(run, folder):
            raise InputError(NO_ROOM)
    return run


def _machine(board: Board, chips: int, kind: DeviceKind) -> dict[str, object]:
    if kind is not DeviceKind.MOCK:
        return {"is_card": kind is DeviceKind.CARD, "chips": chips, "assumes_ethernet_dispatch": False}
    card, _ = machine_of(board)
    return {
        "is_card": False,
        "chips": chips,
        "grid": str(board.grid),
        "cluster_type": card.cluster_types[chips],
        "assumes_ethernet_dispatch": (card, board.grid) == ETHERNET_DISPATCH,
    }


def _prepare(folder: Path, job: Mapping[str, object], environment: dict[str, str], sources: Mapping[Path, str]) -> str:
    """Fill the scratch folder, and point `environment` at it. Returns the code that starts the script."""
    events, site, temporary, job_file = (folder / name for name in ("events", "site", "tmp", "job.json"))
    for each in (events, site, temporary):
        each.mkdir()
    python_path = os.pathsep.join(filter(None, (str(site), environment.get("PYTHONPATH"))))
    environment |= {"PYTHONPATH": python_path, "TMPDIR": str(temporary)}
    pinned = {name: value for name, value in environment.items() if name.startswith(MISDIRECTING_PREFIXES)}
    places = {"scratch": str(folder), "events": str(events), "site": str(site)}
    job_file.write_text(json.dumps({**job, **places, "variables": pinned, "pinned_prefixes": MISDIRECTING_PREFIXES}))
    names = {"package": str(Path(__file__).with_name("runner") / "__init__.py"), "job": str(job_file)}
    (site / "sitecustomize.py").write_text(SITECUSTOMIZE.format(site=str(site), **names), encoding="utf-8")
    for path, text in sources.items():
        copy = folder / "files" / path.resolve().relative_to("/")  # where the runner's overlay looks for it
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(text.encode(errors="surrogateescape"))
    return START.format(**names)


def _read_events(file: Path) -> list[Event]:
    whole_lines = file.read_text(encoding="utf-8").split("\n")[:-1]
    return [tuple(json.loads(line)) for line in whole_lines]


def _ran_out_of_room(run: ScriptRun, folder: Path) -> bool:
    said_so = os.strerror(errno.ENOSPC) in run.problem_in_full  # its failed file may be gone by now
    return said_so or shutil.disk_usage(folder).free < LEAST_FREE_BYTES
