"""`autotune check`, as a function."""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec
import polars as pl
from msgspec.structs import replace

from autotune.devices.capturing.checking import (
    CheckedRun,
    ScriptFacts,
    Trouble,
    TroubleKind,
    ValueComparison,
    run_for_check,
)
from autotune.devices.capturing.launch import DEFAULT_TIMEOUT_S
from autotune.devices.capturing.runner.kinds import shapes_key
from autotune.devices.capturing.scripts import Script, script_here
from autotune.devices.toolchain.mock.environment import find_ttnn
from autotune.devices.vocabulary import DeviceRequest
from autotune.model.tuned import Decision
from autotune.results.decisions import DECISIONS_FILE, read_decisions
from autotune.results.layer_table import LAYERS_FILE
from autotune.results.run_folder import SWEEP_FILE
from autotune.results.sweep_folder import LOOKUP_FILE, PATCH_FILE, Manifest, read_manifest
from autotune.search.settings import SearchSettings
from autotune.tables.rows import as_flags
from codegen.ttnn_calls.call import stored_shapes
from cost_models.errors import InputError
from cost_models.problem.hardware import Board
from cost_models.problem.workload import Workload
from cost_models.versions import FORMAT_VERSION
from cost_models.vocabulary import DeviceKind

_OLD_COMPILER = (
    "The toolchain's kernel compiler is older than this ttnn, and cannot build all of its ops, such as ttnn.mul "
    "or silu. Check a script of the matmuls alone, or use --device mock, or give --simulator your ttsim and "
    "--python a ttnn that has its own compiler."
)
_LIMITS = ("target", "families", "max_cores", "max_subblock_tiles", "throttle_level", "max_error", "min_pcc", "allow")


@dataclass(frozen=True, kw_only=True)
class Check:
    """Whether a folder's picks still serve a script."""

    device: DeviceKind
    board: Board
    ttnn_version: str
    is_patched: bool  # the script calls the module's functions itself
    hits: int
    misses: int
    kept: int  # calls that are left alone on purpose, or that the sweep saw and could not tune
    comparisons: tuple[ValueComparison, ...]  # none on the mock, which computes nothing
    troubles: tuple[Trouble, ...]
    notes: tuple[str, ...]
    next_steps: tuple[str, ...]  # commands that mend the troubles

    @property
    def passed(self) -> bool:
        return not self.troubles

    def to_json(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "passed": self.passed,
            **vars(self),
            "board": self.board.name,
            "comparisons": [each._asdict() for each in self.comparisons],
            "troubles": [each._asdict() for each in self.troubles],
        }


def check(
    folder: Path | str,
    script: Path | str,
    arguments: Sequence[str] = (),
    *,
    python: Path | str | None = None,
    is_module: bool = False,
    device: str | None = None,
    simulator: Path | str | None = None,
    board: str | None = None,
    timeout_s: float = DEFAULT_TIMEOUT_S,
    notify: Callable[[str], None] = lambda message: None,
    echo: Callable[[str], None] | None = None,
) -> Check:
    """Run a script, patched or not, through the `tuned_matmuls.py` of a sweep's folder.

    `device` is mock (the default), simulator or card. On the last two, each tuned call is compared with the model's
    own. `simulator` is the library of the user's ttsim. `board` names one of a sweep's boards, if it has several.
    """
    if not timeout_s > 0:
        raise InputError(f"--timeout is {timeout_s}; use a number of seconds above 0")
    kind = DeviceKind.parse(device or (DeviceKind.SIMULATOR if simulator else DeviceKind.MOCK), "device")
    request = DeviceRequest(python=python, kind=kind, simulator=simulator)
    if kind is DeviceKind.CARD and python is None:
        raise InputError("a card needs your own ttnn; name the Python that has it with --python")
    folder, module = Path(folder), Path(folder) / LOOKUP_FILE
    decisions = _decisions(folder)
    manifest = read_manifest(folder) if (folder / SWEEP_FILE).is_file() else None
    chip = _board(decisions, board)
    facts = _facts(folder, manifest, decisions)
    program = script_here(script, arguments, python=python, is_module=is_module)
    ttnn = find_ttnn(Path(program.python), cwd=Path.cwd())
    notify(f"Running {program.name} through {module}, on {chip.name} ({kind}), with ttnn {ttnn.version}")
    tuned = run_for_check(
        program, ttnn, chip, module, request=request, facts=facts, timeout_s=timeout_s, notify=notify, echo=echo
    )
    run = CheckedRun(tuned, facts, kind, _changed_layers(folder))
    troubles, notes = tuple(run.troubles()), list(run.notes(module))
    if tuned.run.build_failure and tuned.run.has_installed_compiler:
        notes.append(_OLD_COMPILER)
    elif request.named_simulator and tuned.run.problem and not (tuned.run.build_failure or tuned.run.last("call")):
        notes.append(f"ttsim has a library for each chip, and this sweep needs the one for {chip.chip.name}.")
    return Check(
        device=kind,
        board=chip,
        ttnn_version=ttnn.version,
        is_patched=run.is_patched,
        hits=tuned.hits.total(),
        misses=run.misses.total(),
        kept=run.kept,
        comparisons=tuple(run.comparisons()),
        troubles=troubles,
        notes=tuple(notes),
        next_steps=_next_steps({each.kind for each in troubles}, folder, manifest, program, chip, python),
    )


def _decisions(folder: Path) -> list[Decision]:
    if not (folder / LOOKUP_FILE).is_file():
        raise InputError(f"{folder} has no {LOOKUP_FILE}; give a finished sweep's folder, and then the script")
    if not (folder / DECISIONS_FILE).is_file():
        raise InputError(
            f"{folder} has no {DECISIONS_FILE}, so an earlier autotune made it or it is not whole; "
            "capture the script and sweep it again"
        )
    return read_decisions(folder)


def _board(decisions: Sequence[Decision], name: str | None) -> Board:
    boards = {each.calls.job.board.name: each.calls.job.board for each in reversed(decisions)}
    if not boards:
        raise InputError("that sweep tuned no call, so there is nothing to check")
    if name in boards or (name is None and len(boards) == 1):
        return boards[name or next(iter(boards))]
    raise InputError(f"that sweep is for {', '.join(sorted(boards))}; give --board one of those names")


def _facts(folder: Path, manifest: Manifest | None, decisions: Sequence[Decision]) -> ScriptFacts:
    """A call whose search failed has been seen too, and has no entry."""
    stored = manifest.script if manifest else None
    try:
        facts = msgspec.convert(stored or {}, ScriptFacts)
    except msgspec.ValidationError as error:
        raise InputError(f"{folder / SWEEP_FILE} is damaged ({error}); repeat the sweep's command") from None
    failed = [each.calls.job.workload for each in decisions if each.error or not each.shown]
    keys = {shapes_key(list(stored_shapes(each).values())) for each in failed if isinstance(each, Workload)}
    return replace(facts, untunable=facts.untunable | keys)


def _changed_layers(folder: Path) -> frozenset[str]:
    if not (folder / LAYERS_FILE).is_file():
        return frozenset()
    layers = pl.read_parquet(folder / LAYERS_FILE, columns=["name", "changed"], glob=False).drop_nulls()
    return frozenset(layers.filter((pl.col("changed") == 1).all().over("name"))["name"])


def _next_steps(
    kinds: set[TroubleKind],
    folder: Path,
    manifest: Manifest | None,
    script: Script,
    board: Board,
    python: Path | str | None,
) -> tuple[str, ...]:
    """The script's own arguments are left out, since they may hold secrets and a CI log keeps them."""
    if kinds <= {TroubleKind.SCRIPT}:
        return ()
    if kinds <= {TroubleKind.SCRIPT, TroubleKind.UNPATCHED}:
        return (f"edit those calls as {folder / PATCH_FILE} does",)
    words = script.command[:2] if script.command[0] == "-m" else script.command[:1]
    flags = ["--board", board.name, *(["--python", str(python)] if python else []), "--out", "model.json"]
    arguments = " -- ARG..." if len(script.command) > len(words) else ""
    same = _sweep_flags(manifest) if manifest else []
    keep = " --keep LAYER" if TroubleKind.VALUES in kinds else ""
    return (
        shlex.join(["autotune", "capture", *words, *flags]) + arguments,
        shlex.join(["autotune", "sweep", "model.json", *same, "--out", f"{folder}-new"]) + keep,
    )


def _sweep_flags(manifest: Manifest) -> list[str]:
    """Those that decided what may change. Without its `--keep` or its limits, a new sweep would replace a guard."""
    settings, usual = manifest.settings, SearchSettings().to_json()
    given = {
        name: settings[name] for name in ("explore", *_LIMITS) if settings.get(name) not in (None, [], usual[name])
    }
    cells = {name: ",".join(map(str, value)) if isinstance(value, list) else value for name, value in given.items()}
    patterns = [*(("--keep", each) for each in manifest.keep), *(("--only", each) for each in manifest.only)]
    return [*as_flags(cells | {"rows_up_to": manifest.rows_up_to}), *chain.from_iterable(patterns)]
