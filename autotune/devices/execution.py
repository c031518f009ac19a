"""Building and launching one bundle, and naming what went wrong if it did not reach its end."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from autotune.devices.environments import SoftwareStack
from autotune.devices.stacks import BundleStack
from autotune.devices.toolchain.repairs.health import Fault, simulator_fault
from autotune.devices.vocabulary import Launcher, RunEnding
from autotune.support.processes import MAX_OUTPUT_BYTES, Command, Ending, Finished, Workspace
from cost_models.vocabulary import DeviceKind

BUILD_TIMEOUT_S = 1800
HOST_PROGRAM = "matmul_host"

_COMPILER_ERROR = re.compile(r"^.*(?:: (?:fatal )?error: |undefined reference|CMake Error).*$", re.MULTILINE)
_EXCEPTION = re.compile(r"^info:\n(.+)|^(\w*(?:Error|Exception): .+|error: .+|\s*what\(\): .+)", re.MULTILINE)
_WRONG_NUMBERS = re.compile(r"^(?:AUTOTUNE_ELEMENTS|LOGOS_MM_FAIL)\b.*", re.MULTILINE)


@dataclass(frozen=True, kw_only=True)
class Execution:
    log: str
    trouble: tuple[RunEnding, str] | None = None  # None when the program exited with 0

    def renaming(self, copy: Path, original: Path | str) -> "Execution":
        """This execution, with messages that name the user's own files in place of the copy that was built."""
        log = self.log.replace(str(copy), str(original))
        trouble = self.trouble and (self.trouble[0], self.trouble[1].replace(str(copy), str(original)))
        return Execution(log=log, trouble=trouble)


def execute(
    space: Workspace,
    sources: Path,
    *,
    stack: BundleStack,
    arguments: Sequence[str],
    timeout_s: float,
    progress: Callable[[str], None],
) -> Execution:
    program: Command = [str(stack.software.python), "-u", sources / Launcher.TTNN]
    if stack.launcher is Launcher.HOST:
        progress("Building host.cpp")
        build = space.folder / "build"
        steps: list[Command] = [["-S", sources, "-B", build], ["--build", build, "--target", HOST_PROGRAM]]
        for step in steps:
            built = space.run(["cmake", *step], environment=stack.build_environment, timeout_s=BUILD_TIMEOUT_S)
            if not built.succeeded:
                reason = _compiler_error(built) or f"CMake ended with: {built.last_lines(1)}"
                return Execution(log=built.output, trouble=(RunEnding.BUILD_FAILED, reason))
        program = [build / HOST_PROGRAM]
    progress("Compiling the kernels" if "--compile-only" in arguments else "Compiling and running the kernels")
    finished = space.run(
        [*program, *arguments],
        environment=stack.software.environment,
        timeout_s=timeout_s,
        abandon_if=lambda: simulator_fault(space.folder) is not None,
    )
    fault = simulator_fault(space.folder) if finished.ending is Ending.ABANDONED else None
    if fault:
        return Execution(log=f"{finished.output}\n{fault.log}", trouble=_simulator_trouble(fault))
    return Execution(log=finished.output, trouble=_trouble(finished, stack.software, timeout_s))


def _simulator_trouble(fault: Fault) -> tuple[RunEnding, str]:
    if fault.is_deadlock:
        return RunEnding.HANG, f"the kernels hang: {fault.summary}"
    return RunEnding.SIMULATOR_DIED, f"the simulator died: {fault.summary}"


def _trouble(finished: Finished, stack: SoftwareStack, timeout_s: float) -> tuple[RunEnding, str] | None:
    if finished.ending is Ending.TIMED_OUT:
        on_card = stack.kind is DeviceKind.CARD
        advice = "the card may need a reset, which autotune leaves to you" if on_card else "or it is only slow"
        return RunEnding.HANG, f"it had not ended after {timeout_s:g} s, and was killed; {advice} (see --timeout)"
    if finished.ending is Ending.FLOODED:
        return RunEnding.CRASHED, f"it printed more than {MAX_OUTPUT_BYTES:,} bytes, and was killed"
    if finished.succeeded:
        return None
    if mismatch := re.search(r"^LOGOS_GRID_MISMATCH.*", finished.output, re.MULTILINE):
        return RunEnding.GRID_MISMATCH, f"the device has too few cores ({mismatch[0]}); tune for its --device-grid"
    if re.search(r"^LOGOS_MM_FAIL", finished.output, re.MULTILINE):
        return RunEnding.FAILED, f"wrong numbers: {'; '.join(_WRONG_NUMBERS.findall(finished.output))}"
    if error := _compiler_error(finished):
        return RunEnding.BUILD_FAILED, error
    said = _EXCEPTION.findall(finished.output)
    cause = "".join(said[-1]).strip() if said else finished.last_lines(1)
    return RunEnding.CRASHED, f"it exited with code {finished.exit_code}: {cause[:500]}"


def _compiler_error(finished: Finished) -> str | None:
    found = _COMPILER_ERROR.search(finished.output)
    return found[0].strip()[-500:] if found else None
