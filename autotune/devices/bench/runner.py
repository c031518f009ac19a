"""The runner, from the tuner's side: a subprocess that keeps the device open, and is replaced when it fails."""

import json
import os
import shutil
import subprocess
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from autotune.devices.bench import ttnn_runner
from autotune.devices.bench.settings import DeviceSettings
from autotune.devices.environments import ttnn_stack
from autotune.devices.toolchain.repairs.health import simulator_fault
from autotune.support.processes import POLL_S, Command, find_program, workspace
from cost_models.errors import InputError
from cost_models.problem.hardware import Board
from cost_models.problem.releases import Release
from cost_models.vocabulary import ChipName, DeviceKind, Grid

OPEN_TIMEOUT_S = 300  # ttnn builds the firmware when it first opens a device
RESET_TIMEOUT_S = 300
CLOSE_TIMEOUT_S = 10
LOG_FILE = "runner.log"
HUNG, CRASHED = "hung", "crashed"  # the statuses of a trial that the runner did not answer


class DeviceLostError(Exception):
    """The device did not open again after a failed trial."""


class _NoReplyError(Exception):
    def __init__(self, status: str, detail: str) -> None:
        super().__init__(detail)
        self.status = status


@dataclass(frozen=True, kw_only=True)
class Device:
    """What the runner really opened."""

    kind: DeviceKind
    chip: ChipName
    grid: Grid
    dram_banks: int
    ttnn_version: Release | None = None  # None for a build from source that has no release's number

    def __str__(self) -> str:
        return f"{self.chip} {self.kind} with {self.grid} cores and {self.dram_banks} DRAM banks"

    def running(self, board: Board) -> Board:
        """The board with the release of ttnn that is really there, if that is known."""
        return replace(board, ttnn_version=self.ttnn_version or board.ttnn_version)

    def serves(self, board: Board) -> bool:
        """Whether this device can stand for the board.

        On a card with spare cores, ttnn's default would not be the one that the rows say.
        """
        holds = self.grid.x >= board.grid.x and self.grid.y >= board.grid.y
        fits = self.grid == board.grid if self.kind is DeviceKind.CARD else holds
        return fits and (self.chip, self.dram_banks) == (board.chip.name, board.dram_banks)


class Runner(ExitStack):
    """Use it in a `with` block, and call `open` first. `board` shapes the simulator or the mock device."""

    def __init__(self, settings: DeviceSettings, board: Board) -> None:
        super().__init__()
        self._settings, self._board = settings, board
        self._reset = [find_program(word, "--reset-command") for word in settings.reset_words()[:1]]
        self._process: subprocess.Popen[bytes] | None = None
        self._has_failed = False

    def open(self) -> Device:
        try:
            device = self._start()
        except _NoReplyError as error:
            raise InputError(
                f"the runner could not open a device: {error}. --python must have ttnn, and the card must be free"
            ) from None
        if self._settings.kind not in (None, device.kind):
            raise InputError(
                f"ttnn opened a {device.kind}, not a {self._settings.kind}; "
                "unset TT_METAL_SIMULATOR and TT_METAL_MOCK_CLUSTER_DESC_PATH, or drop --device"
            )
        self._device = device
        return device

    def reset(self) -> None:
        """Reset the card if a trial has failed on it since, and only if the user gave the command for it."""
        has_failed, self._has_failed = self._has_failed, False
        if has_failed and self._reset and self._device.kind is DeviceKind.CARD:
            with workspace() as space:
                reset = space.run([*self._reset, *self._settings.reset_words()[1:]], timeout_s=RESET_TIMEOUT_S)
            if not reset.succeeded:
                raise DeviceLostError(f"--reset-command failed: {reset.last_lines(1) or 'it printed nothing'}")

    def revive(self) -> None:
        """Replace a runner that has ended."""
        if self._process and self._process.poll() is None:
            return
        self.close()
        self.reset()
        try:
            self._start()
        except _NoReplyError as error:
            raise DeviceLostError(f"the device did not open again: {error}") from None

    def load(self, inputs: dict[str, Any], *, timeout_s: float) -> None:
        """Put a trial's inputs on the device. No config is to blame if that fails, so it ends the tuning."""
        answer = self.ask({"load": inputs}, timeout_s=timeout_s)
        if answer.get("status") == HUNG:
            raise DeviceLostError(f"the inputs did not reach the device: {answer['detail']}")
        if "detail" in answer:
            raise InputError(
                f"ttnn could not build the inputs: {answer['detail']}. Check that the tensors fit the device, and "
                "that --python has a supported ttnn; then repeat the command to resume"
            )

    def ask(self, request: dict[str, Any], *, timeout_s: float) -> dict[str, Any]:
        """The runner's answer or, if it gives none in time, a status and a detail that say why."""
        assert self._process and self._process.stdin
        with suppress(BrokenPipeError):  # it has died, which the wait reports
            os.write(self._process.stdin.fileno(), json.dumps(request).encode() + b"\n")
        try:
            return self._reply(self._process, timeout_s)
        except _NoReplyError as error:
            self._has_failed = True
            return {"status": error.status, "detail": str(error)}

    def _start(self) -> Device:
        space = self.enter_context(workspace())
        self._folder = space.folder
        stack = ttnn_stack(self._settings, self._board, space.folder)
        package = Path(ttnn_runner.__file__).parent
        shutil.copytree(package, space.folder / package.name, ignore=shutil.ignore_patterns("__pycache__"))
        log = self.enter_context((space.folder / LOG_FILE).open("ab"))
        command: Command = [str(stack.python), "-u", "-m", package.name, str(self._settings.device_id)]
        self._process = space.start(command, environment=stack.environment, log=log, piped=True)
        self.callback(_dismiss, self._process)
        opened = self._reply(self._process, OPEN_TIMEOUT_S)
        return Device(
            kind=DeviceKind(opened["kind"]),
            chip=ChipName.parse(opened["chip"], "the device's chip"),
            grid=Grid(*opened["grid"]),
            dram_banks=opened["dram_banks"],
            ttnn_version=_release(opened["ttnn_version"]),
        )

    def _reply(self, process: subprocess.Popen[bytes], timeout_s: float) -> dict[str, Any]:
        reply, deadline = self._folder / "reply.json", time.monotonic() + timeout_s
        while not reply.exists():
            if failure := self._failure(process, timeout_s if time.monotonic() > deadline else None):
                process.kill()
                self.close()
                self._process = None
                raise failure
            time.sleep(POLL_S)
        answer: dict[str, Any] = json.loads(reply.read_text())
        reply.unlink()
        return answer

    def _failure(self, process: subprocess.Popen[bytes], overrun_s: float | None) -> _NoReplyError | None:
        if fault := simulator_fault(self._folder):
            return _NoReplyError(HUNG if fault.is_deadlock else CRASHED, f"the simulator: {fault.summary}")
        if (code := process.poll()) is not None:
            ending = f"was ended by signal {-code}" if code < 0 else f"exited with code {code}"
            return _NoReplyError(CRASHED, f"it {ending}{_last_words(self._folder / LOG_FILE)}")
        if overrun_s:
            return _NoReplyError(HUNG, f"it gave no answer in {overrun_s:g} s, and was killed")
        return None


def _release(version: str | None) -> Release | None:
    """A checkout without tags calls itself 0.0 or 0.1."""
    try:
        release = Release.parse(version, "ttnn's version")
    except InputError:
        return None
    return release if release >= Release(0, 2) else None


def _dismiss(process: subprocess.Popen[bytes]) -> None:
    """The end of its input tells it to close the device. The workspace kills whatever is left."""
    with suppress(subprocess.TimeoutExpired):
        process.communicate(timeout=CLOSE_TIMEOUT_S)


def _last_words(log: Path) -> str:
    """The last exception's message, as Python or ttnn prints it."""
    lines = log.read_bytes()[-(2**16) :].decode(errors="replace").splitlines()
    said = [line for before, line in zip(["", *lines], lines, strict=False) if before == "info:" or "Error: " in line]
    return f" ({said[-1].strip()[:300]})" if said else ""
