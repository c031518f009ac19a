"""`emit`: a plan, as a ttnn config and a Tensix bundle."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from autotune.api.configs import Config, PlanSource, resolve_config
from autotune.results.calibration_files import load_calibration
from autotune.results.run_folder import BUNDLE_FOLDER, RESULT_FILE, TTNN_FILE, check_folder, publish
from autotune.tables.boards import load_board
from codegen.bundle import Bundle, generate, why_no_bundle
from codegen.log_lines import cfg_line
from codegen.ttnn_calls.config import ttnn_module
from codegen.ttnn_calls.mlir import mlir_attributes
from cost_models.cycles.calibration import Calibration
from cost_models.errors import InputError
from cost_models.families.common.case import Case
from cost_models.legality.verdict import judge
from cost_models.numerics.advice import error_warnings
from cost_models.plans.conditions import Finding
from cost_models.problem.hardware import DEFAULT_BOARD, Board
from cost_models.problem.workload import Workload
from cost_models.vocabulary import Family


@dataclass(frozen=True, kw_only=True)
class Emission:
    """The code for one plan."""

    cfg_line: str
    ttnn_config: str | None  # None for a `custom` plan, which ttnn cannot run
    bundle: Bundle | None
    no_artifact_reason: str | None
    earlier: Path | None = None  # where the folder's earlier contents are now
    notes: tuple[str, ...] = ()  # what was assumed of a pasted config, or not read
    warnings: tuple[Finding, ...] = ()
    mlir: str = ""  # the config as tt-mlir's attributes

    @property
    def files(self) -> dict[str, bytes]:
        texts = {f"{BUNDLE_FOLDER}/{name}": text for name, text in (self.bundle.files if self.bundle else {}).items()}
        texts |= {TTNN_FILE: self.ttnn_config} if self.ttnn_config else {}
        return {name: text.encode() for name, text in texts.items()}

    def to_json(self) -> dict[str, Any]:
        bundle, named = self.bundle, ("name", "cfg_line", "pass_marker")
        return {
            "program": asdict(bundle.summary) if bundle else None,
            "artifact": {field: getattr(bundle.artifact, field) for field in named} if bundle else None,
            "no_artifact_reason": self.no_artifact_reason,
            "bundle_time_ratio": bundle.time_ratio if bundle else None,
        }


def emit(
    workload: Workload,
    plan: PlanSource = None,
    *,
    board: Board | Path | str = DEFAULT_BOARD,
    name: str | None = None,
    out: Path | str | None = None,
    calibration: Calibration | Path | str | None = None,
) -> Emission:
    """Generate the code for `plan` (by default, ttnn's own choice), and write it to `out` if that is given."""
    config = resolve_config(workload, load_board(board), plan)._replace(name=name)
    return emit_config(config, out=out, calibration=calibration)


def emit_config(
    config: Config, *, out: Path | str | None, calibration: Calibration | Path | str | None = None
) -> Emission:
    case = config.case
    if case.plan.family is not Family.MULTICORE:  # the code spells out even ttnn's own choice
        case = replace(case, is_default=False, core_grid=None)
    verdict = judge(case)
    if faults := (*verdict.broken, *verdict.hazards):
        causes = "; ".join(fault.message for fault in faults)
        raise InputError(f"this plan must not run: {causes}. `autotune explain` offers the nearest one that may")
    warnings = (*verdict.warnings, *error_warnings(case))
    emission = replace(
        code_for(case, load_calibration(calibration), name=config.name), notes=config.notes, warnings=warnings
    )
    if out is None:
        return emission
    check_folder(Path(out))
    if Path(out, RESULT_FILE).exists():
        raise InputError(f"{out} holds a run, whose code belongs to its own winner; give --out another folder")
    return replace(emission, earlier=publish(Path(out), emission.files))


def code_for(case: Case, calibration: Calibration, *, name: str | None) -> Emission:
    workload, plan = case.workload, case.plan
    name = name or f"matmul_{workload.m}x{workload.k}x{workload.n}"
    reason = why_no_bundle(case)
    return Emission(
        cfg_line=cfg_line(case),
        ttnn_config=None if plan.family is Family.CUSTOM else ttnn_module(case, name=name),
        bundle=None if reason else generate(case, name=name, calibration=calibration),
        no_artifact_reason=reason,
        mlir=mlir_attributes(case),
    )
