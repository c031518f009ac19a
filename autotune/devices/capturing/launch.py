"""One run of a script on the mock, under the runner."""

import json
import signal
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from autotune.devices.toolchain.mock.environment import Installation, mock_environment
from autotune.readers.capture.recording import Script
from autotune.support.processes import MAX_OUTPUT_BYTES, Command, Ending, Finished, workspace
from cost_models.problem.hardware import Board
from cost_models.vocabulary import Grid

DEFAULT_TIMEOUT_S = 3600
ETHERNET_DISPATCH = ("n300", Grid(8, 8))  # the one board whose grid needs it; with worker dispatch it has a row less
# Lines as they are printed, and after a crash the script's own stack in place of those of ttnn's C++ and of MPI.
PLAIN_OUTPUT = {
    "PYTHONUNBUFFERED": "1",
    "PYTHONFAULTHANDLER": "1",
    "TT_METAL_DISABLE_BACKTRACE": "1",
    "OMPI_MCA_opal_signal": "",
}
# Imports the runner under a name of its own, and leaves nothing of autotune on the script's path.
BOOT = """
import sys
del sys.path[:sys.path[0] == ""]
import importlib.util
spec = importlib.util.spec_from_file_location("_autotune_runner", sys.argv[1])
sys.modules[spec.name] = importlib.util.module_from_spec(spec)
importlib.import_module("_autotune_runner.main").main(sys.argv[2])
"""


@dataclass(frozen=True, kw_only=True)
class Launch:
    events: list[tuple[str, Any]]
    finished: Finished | None  # None if the user interrupted it

    def last(self, kind: str) -> Any:
        return next((value for name, value in reversed(self.events) if name == kind), None)

    @property
    def was_stopped(self) -> bool:
        is_cut = self.finished is None or self.finished.ending is not Ending.EXITED or self.last("too_long")
        return bool(is_cut) and self.last("end") is None

    @property
    def problem(self) -> str:
        """What went wrong, as the end of a sentence that starts with "The script". Empty if nothing did."""
        if (end := self.last("end")) is not None:
            if end["message"]:
                return f"failed: {end['message']}"
            return f"failed with exit code {end['exit_code']}" if end["exit_code"] else ""
        if self.finished is None:
            return "was interrupted"
        if ops := self.last("too_long"):
            return f"was stopped at the limit of {ops:,} ops"
        if self.finished.ending is Ending.TIMED_OUT:
            return "was stopped at its time limit, which --timeout raises"
        if self.finished.ending is Ending.FLOODED:
            return f"was stopped for printing more than {MAX_OUTPUT_BYTES // 2**20} MiB"
        code = self.finished.exit_code or 0
        if code < 0:
            return f"crashed ({signal.strsignal(-code)})"
        return f"failed with exit code {code}: {self.finished.last_lines(1)}" if code else ""


def launch(
    script: Script,
    ttnn: Installation,
    board: Board,
    *,
    chips: int,
    job: Mapping[str, object],
    timeout_s: float,
    echo: Callable[[str], None] | None = None,
) -> Launch:
    """`job` is what the runner's observer needs. Ctrl-C ends the script, and keeps its events."""
    with workspace() as space:
        events_file, job_file = space.folder / "events.jsonl", space.folder / "job.json"
        events_file.touch()
        machine = {"chips": chips, "assumes_ethernet_dispatch": (board.name, board.grid) == ETHERNET_DISPATCH}
        job_file.write_text(json.dumps({"command": script.command, "events": str(events_file), **machine, **job}))
        environment = mock_environment(ttnn, board, space.folder, chips=chips)
        environment |= {"PYTHONPATH": script.python_path, **PLAIN_OUTPUT}
        command: Command = [ttnn.python, "-c", BOOT, Path(__file__).with_name("runner") / "__init__.py", job_file]
        try:
            finished = space.run(
                command, environment=environment, timeout_s=timeout_s, cwd=Path(script.folder), echo=echo
            )
        except KeyboardInterrupt:
            finished = None
        whole_lines = events_file.read_text(encoding="utf-8").split("\n")[:-1]
    return Launch(events=[tuple(json.loads(line)) for line in whole_lines], finished=finished)
