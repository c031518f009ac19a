"""Subprocesses with a time limit, which leave no descendant and no file behind."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from typing import IO

import psutil

from autotune.support import reaper
from cost_models.errors import InputError

MAX_OUTPUT_BYTES = 32 * 2**20
POLL_S = 0.05

Command = Sequence[str | Path]


class Ending(Enum):
    EXITED = auto()
    TIMED_OUT = auto()
    ABANDONED = auto()  # the caller's `abandon_if` came true
    FLOODED = auto()  # it printed more than MAX_OUTPUT_BYTES


@dataclass(frozen=True, kw_only=True)
class Finished:
    ending: Ending
    exit_code: int | None  # None unless it exited; negative for a signal
    output: str  # standard output and standard error, as they were interleaved

    @property
    def succeeded(self) -> bool:
        return self.exit_code == 0

    def last_lines(self, count: int = 20) -> str:
        return "\n".join(self.output.strip().splitlines()[-count:])


@dataclass(frozen=True)
class Workspace:
    """A scratch folder, and the processes started in it. Get one from `workspace()`."""

    folder: Path

    def start(
        self,
        command: Command,
        *,
        environment: Mapping[str, str] | None = None,
        log: IO[bytes],
        piped: bool = False,
        cwd: Path | None = None,
    ) -> subprocess.Popen[bytes]:
        """Start a long-lived process. All that it prints goes to `log`, but for its standard output if `piped`.

        `environment` replaces this process's own. `piped` also gives it a pipe for standard input.
        """
        return subprocess.Popen(
            command,
            cwd=cwd or self.folder,
            env={**(os.environ if environment is None else environment), reaper.MARK: str(self.folder)},
            stdin=subprocess.PIPE if piped else subprocess.DEVNULL,
            stdout=subprocess.PIPE if piped else log,
            stderr=log,
            start_new_session=True,  # Ctrl-C is ours to handle
        )

    def end_processes(self) -> None:
        """Kill every process started here, with all that they started."""
        reaper.end_processes(self.folder)

    def run(
        self,
        command: Command,
        *,
        timeout_s: float,
        environment: Mapping[str, str] | None = None,
        abandon_if: Callable[[], bool] = lambda: False,
        cwd: Path | None = None,
        echo: Callable[[str], None] | None = None,
    ) -> Finished:
        """Run a command to its end or its time limit, then end every process of this workspace.

        `echo` hears each line as it is printed.
        """
        with tempfile.TemporaryFile(dir=self.folder) as log:
            process = self.start(command, environment=environment, log=log, cwd=cwd)
            try:
                ending = _wait(process, log, time.monotonic() + timeout_s, abandon_if, echo)
            finally:
                process.kill()
                self.end_processes()
                with suppress(subprocess.TimeoutExpired):  # a large process takes a moment to give its memory back
                    process.wait(reaper.PATIENCE_S)
            log.seek(0)
            output = log.read(MAX_OUTPUT_BYTES).decode(errors="replace")
        return Finished(ending=ending, exit_code=process.returncode if ending is Ending.EXITED else None, output=output)


def _wait(
    process: subprocess.Popen[bytes],
    log: IO[bytes],
    deadline: float,
    abandon_if: Callable[[], bool],
    echo: Callable[[str], None] | None,
) -> Ending:
    echoed_bytes = 0
    while True:
        with suppress(subprocess.TimeoutExpired):
            process.wait(POLL_S)
        printed_bytes = os.fstat(log.fileno()).st_size
        if printed_bytes > MAX_OUTPUT_BYTES:
            return Ending.FLOODED
        if echo:
            for line in os.pread(log.fileno(), printed_bytes - echoed_bytes, echoed_bytes).splitlines(keepends=True):
                if line.endswith((b"\n", b"\r")) or process.returncode is not None:
                    echo(line.decode(errors="replace").rstrip())
                    echoed_bytes += len(line)
        if process.returncode is not None:
            return Ending.EXITED
        if abandon_if():
            return Ending.ABANDONED
        if time.monotonic() > deadline:
            return Ending.TIMED_OUT


def is_alive(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def find_program(name: Path | str, flag: str) -> Path:
    """The program that a user named. It is not resolved, since a virtual environment's Python is a link."""
    found = shutil.which(os.path.expanduser(name))  # noqa: PTH111 (Path would drop a leading ./)
    if found is None:
        raise InputError(f"there is no program {name}; give {flag} its path")
    return Path(found).absolute()


@contextmanager
def workspace() -> Iterator[Workspace]:
    """When the block ends, or this process dies in it, the workspace's processes are killed and its folder removed."""
    folder = Path(tempfile.mkdtemp(prefix="autotune-"))
    watcher = [sys.executable, "-P", reaper.__file__, str(folder)]
    with subprocess.Popen(watcher, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, start_new_session=True) as guard:
        try:
            yield Workspace(folder)
        finally:
            guard.communicate(b"\n")
