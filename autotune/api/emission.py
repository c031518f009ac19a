"""The code for one plan, as `run` and `emit` return it."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from autotune.results.run_folder import BUNDLE_FOLDER, TTNN_FILE
from codegen.bundle import Bundle, generate, why_no_bundle
from codegen.log_lines import cfg_line
from codegen.ttnn_calls.config import ttnn_module
from codegen.ttnn_calls.mlir import mlir_attributes
from cost_models.cycles.calibration import Calibration
from cost_models.families.common.case import Case
from cost_models.plans.conditions import Finding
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
