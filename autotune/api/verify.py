"""Checking a bundle by building and running it."""

import shlex
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from autotune.devices.environments import SoftwareStack
from autotune.devices.execution import Execution, execute
from autotune.devices.scaling import ScaledDown, require_simulable, scale_down
from autotune.devices.stacks import choose_stack
from autotune.devices.toolchain.repairs.pins import ACTIVATIONS_THAT_TTNN_CANNOT_COMPILE
from autotune.devices.vocabulary import DEFAULT_TIMEOUT_S, DeviceRequest, Launcher, RunEnding
from autotune.results.bundles import bundle_hash, bundle_plan, copy_bundle, find_bundle
from autotune.results.ledger import DEFAULT_LEDGER
from autotune.results.ledger.logs import Run, program_line, read_run
from autotune.results.ledger.records import append_run
from autotune.results.ledger.store import check_ledger_place
from autotune.search.settings import MAX_SEED
from autotune.support.files import write_text
from autotune.support.processes import workspace
from codegen.bundle import generate
from cost_models.errors import InputError
from cost_models.families import case_of
from cost_models.problem.hardware import Board
from cost_models.problem.workload import Workload
from cost_models.versions import FORMAT_VERSION
from cost_models.vocabulary import DeviceKind, whole_number

AUTO = "auto"
MAX_TIMEOUT_S = 7 * 24 * 3600


@dataclass(frozen=True, kw_only=True)
class Verification:
    outcome: RunEnding
    reason: str | None  # why it did not pass
    ran_on: str
    launcher: Launcher
    workload: Workload  # the bundle's own, even when a scaled-down one ran
    scaled_down: ScaledDown | None
    program_hash: str  # of what ran
    log: str
    run: Run | None  # what the log of a pass says
    ledger: Path | None  # where that was recorded

    @property
    def passed(self) -> bool:
        return self.outcome in (RunEnding.PASSED, RunEnding.COMPILED)

    def to_json(self) -> dict[str, Any]:
        small = self.scaled_down
        return {
            "format_version": FORMAT_VERSION,
            "passed": self.passed,
            "outcome": self.outcome,
            "reason": self.reason,
            "ran_on": self.ran_on,
            "launcher": self.launcher,
            "shape": self.workload.shape,
            "scaled_down": small and {"shape": small.workload.shape, "differences": list(small.differences)},
            "program_hash": self.program_hash,
            "run": self.run and asdict(self.run),
            "ledger": self.ledger and str(self.ledger),
            "log": self.log,
        }


def verify(
    bundle: Path | str,
    *,
    launcher: str | None = None,
    python: Path | str | None = None,
    device: str = AUTO,
    simulator: Path | str | None = None,
    compile_only: bool = False,
    scaled_down: bool = False,
    timeout_s: float = DEFAULT_TIMEOUT_S,
    seed: int = 0,
    ledger: Path | str | None = DEFAULT_LEDGER,
    progress: Callable[[str], None] = lambda step: None,
) -> Verification:
    """Build and run the files in a bundle folder, or in a result's, and add a pass to `ledger` unless that is None.

    `launcher` is host.cpp, or run_ttnn.py, which `python` (the user's own ttnn) implies. `device` is card, simulator,
    or auto: the user's own software and card if they are there. `simulator` is the library of the user's ttsim.
    `timeout_s` limits the run, not the host's build.
    """
    options = _Options(
        launcher=Launcher.parse(launcher, "launcher") if launcher else None,
        request=DeviceRequest(python=python, kind=_device_kind(device), simulator=simulator),
        compile_only=compile_only,
        scaled_down=scaled_down,
        timeout_s=timeout_s,
        seed=whole_number(seed, "seed", 0, MAX_SEED),
    )
    ledger = None if ledger is None or compile_only else Path(ledger)
    if ledger:
        check_ledger_place(ledger)
    folder = find_bundle(Path(bundle))
    verification = _build_and_run(folder, options, progress)
    if not (ledger and verification.run):
        return verification
    command = options.command(folder, verification.launcher)
    append_run(verification.run, ledger=ledger, bundle=None if scaled_down else folder, command=command)
    return replace(verification, ledger=ledger)


def _device_kind(device: str) -> DeviceKind | None:
    word = str(device).strip().lower()
    if word not in (AUTO, DeviceKind.CARD, DeviceKind.SIMULATOR):
        raise InputError(f"device is {device!r}, but a bundle must be executed; use one of auto, card, simulator")
    return None if word == AUTO else DeviceKind(word)


@dataclass(frozen=True, kw_only=True)
class _Options:
    launcher: Launcher | None
    request: DeviceRequest
    compile_only: bool
    scaled_down: bool
    timeout_s: float
    seed: int

    def __post_init__(self) -> None:
        if not 0 < self.timeout_s <= MAX_TIMEOUT_S:
            raise InputError(f"timeout is {self.timeout_s:g}; use a number of seconds above 0, up to {MAX_TIMEOUT_S:,}")
        wants_installed = self.request.kind is DeviceKind.SIMULATOR and not self.request.named_simulator
        if self.request.python and (self.launcher is Launcher.HOST or wants_installed):
            raise InputError(f"--python runs {Launcher.TTNN} on your own card; drop it, or drop --launcher or --device")
        if self.compile_only and self.scaled_down:
            raise InputError("--compile-only builds at full size, and --scaled-down runs a small plan; choose one")

    def command(self, folder: Path, launcher: Launcher) -> str:
        """The command that repeats this run."""
        flags = {
            "--launcher": launcher,
            "--device": self.request.kind or AUTO,
            "--seed": self.seed,
            "--python": self.request.python,
            "--simulator": self.request.named_simulator,
            "--timeout": None if self.timeout_s == DEFAULT_TIMEOUT_S else f"{self.timeout_s:g}",
        }
        words = [str(word) for flag in flags.items() if flag[1] is not None for word in flag]
        switches = ["--scaled-down"] if self.scaled_down else []
        return shlex.join(["autotune", "verify", str(folder.absolute()), *words, *switches])


def _build_and_run(folder: Path, options: _Options, progress: Callable[[str], None]) -> Verification:
    workload, board, plan = bundle_plan(folder)
    small = scale_down(workload, board, plan) if options.scaled_down else None
    with workspace() as space:
        stack = choose_stack(space, board, options.request, options.launcher)
        _require_within_reach(workload, stack.software, options)
        progress(f"Using {stack.software.description}")
        sources = space.folder / ("scaled_down" if small else "bundle")
        if small:
            _write_bundle(sources, small, board)
        else:
            copy_bundle(folder, sources)
        program_hash = bundle_hash(sources)
        execution = execute(
            space,
            sources,
            stack=stack,
            arguments=["--compile-only"] if options.compile_only else ["--seed", str(options.seed)],
            timeout_s=options.timeout_s,
            progress=progress,
        ).renaming(sources, sources.name if small else folder)
    log = f"{program_line(program_hash, scaled_down_from=workload if small else None)}\n{execution.log}"
    outcome, reason, run = _judge(execution, log, workload, stack.software, compile_only=options.compile_only)
    return Verification(
        outcome=outcome,
        reason=reason,
        ran_on=stack.software.description,
        launcher=stack.launcher,
        workload=workload,
        scaled_down=small,
        program_hash=program_hash,
        log=log,
        run=run,
        ledger=None,
    )


def _require_within_reach(workload: Workload, stack: SoftwareStack, options: _Options) -> None:
    """Refuse what the installed compiler or the installed simulator cannot do."""
    if stack.has_installed_compiler and workload.activation in ACTIVATIONS_THAT_TTNN_CANNOT_COMPILE:
        raise InputError(
            f"the installed kernel compiler is too old for the {workload.activation} of ttnn 0.81.1's headers; "
            f"use --launcher {Launcher.HOST}"
        )
    if stack.is_installed_simulator and not (options.compile_only or options.scaled_down):
        require_simulable(workload, timeout_s=max(options.timeout_s, DEFAULT_TIMEOUT_S))


def _write_bundle(folder: Path, small: ScaledDown, board: Board) -> None:
    for name, text in generate(case_of(small.workload, board, small.plan), name=folder.name).files.items():
        write_text(folder / name, text)


def _judge(
    execution: Execution, log: str, workload: Workload, stack: SoftwareStack, *, compile_only: bool
) -> tuple[RunEnding, str | None, Run | None]:
    """An exit code of 0 is not enough: a pass is what the ledger would take."""
    if execution.trouble:
        return *execution.trouble, None
    if compile_only:
        if "AUTOTUNE_COMPILED" in log:
            return RunEnding.COMPILED, None, None
        return RunEnding.FAILED, "it exited without printing AUTOTUNE_COMPILED", None
    knobs = {name: getattr(workload, name) for name in ("fidelity", "fp32_acc", "packer_l1_acc")}
    try:
        return RunEnding.PASSED, None, read_run(log, knobs | {"device": stack.kind})
    except InputError as refusal:
        return RunEnding.FAILED, f"it exited with 0, but {refusal}", None
