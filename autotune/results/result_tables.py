"""The tables that `run` and `sweep` store, and that `report` reads."""

from collections.abc import Iterable
from typing import Any

import polars as pl

from autotune.search.scoring import Trial
from autotune.search.tuning import Tuning
from autotune.tables import columns
from autotune.tables.frames import frame_of, schema_of
from autotune.tables.rows import case_cells
from codegen.log_lines import cfg_line
from cost_models.columns import cells_of
from cost_models.cycles.calibration import Calibration
from cost_models.evaluation import Evaluation
from cost_models.families.common.rules import Finding
from cost_models.versions import FORMAT_VERSION
from cost_models.vocabulary import Provenance

BEST_FILE = "best.parquet"  # the winner of each workload
CANDIDATES_FILE = "candidates.parquet"  # the plans to compare it with, each under a `role`
TRIALS_FILE = "trials.parquet"  # the search, trial by trial
SIDE_ROLES = ("worth_measuring", "past_bound", "unmoved", "on_newest")  # plans that `Tuning` mentions, if it has them
_MEMORIES = ("a_memory", "b_memory", "out_memory")


def result_cells(evaluation: Evaluation, default: Evaluation | None) -> dict[str, Any]:
    """The vocabulary's result columns."""
    verdict, estimate = evaluation.verdict, evaluation.estimate
    speedup = evaluation.speedup_over(default) if default else (None,) * 3
    return {
        "legal": int(evaluation.legal),
        "reason": _sentences(verdict.broken),
        "hazard": _sentences(verdict.hazards),
        "warning": _sentences(verdict.warnings),
        "buffer_bytes": evaluation.buffer_bytes,
        "cores": evaluation.cores,
        "predicted_ns": estimate.predicted_ns,
        "predicted_low_ns": estimate.low_ns,
        "predicted_high_ns": estimate.high_ns,
        "extrapolated": int(estimate.extrapolated),
        "evidence": str(estimate.evidence),
        "evidence_reason": estimate.evidence_reason,
        "move_ns": evaluation.move_ns,
        "timed_ns": evaluation.measured_ns,
        "predicted_error": evaluation.predicted_error,
        "predicted_pcc": evaluation.predicted_pcc,
        "utilisation": estimate.utilisation,
        "bottleneck": estimate.bottleneck,
        "default_ns": default and default.predicted_ns,
        **dict(zip(("speedup", "speedup_low", "speedup_high"), speedup, strict=True)),
        "cfg_line": cfg_line(evaluation.case),
    }


def _sentences(findings: Iterable[Finding]) -> str | None:
    return "; ".join(f"{finding.name}: {finding.message}" for finding in findings) or None


def result_row(evaluation: Evaluation, default: Evaluation | None) -> dict[str, Any]:
    """A whole row: device, workload, plan and result. `read_row` makes the same values of it again."""
    return case_cells(evaluation.case) | result_cells(evaluation, default)


def origin_of(calibration: Calibration, seed: int) -> dict[str, Any]:
    """What everything stored says of its origin."""
    return {"format_version": FORMAT_VERSION, "calibration": calibration.identity, "seed": seed}


def stamp(tuning: Tuning) -> dict[str, Any]:
    return {"provenance": str(Provenance.MODELED)} | origin_of(tuning.calibration, tuning.settings.seed)


def best_row(tuning: Tuning, *, name: str | None, count: int = 1, workload_id: int = 0) -> dict[str, Any]:
    label = {"workload_id": workload_id, "name": name, "count": count}
    return label | result_row(tuning.best, tuning.default) | stamp(tuning)


def candidate_row(tuning: Tuning, evaluation: Evaluation, *, role: str, workload_id: int) -> dict[str, Any]:
    label = {"workload_id": workload_id, "role": role}
    return label | result_row(evaluation, tuning.default) | detail_cells(evaluation) | stamp(tuning)


def detail_cells(evaluation: Evaluation) -> dict[str, Any]:
    """The itemised figures that a report draws."""
    flow = evaluation.flow
    return {
        "l1_bytes": evaluation.l1_bytes,
        "roofline_ns": evaluation.estimate.roofline_ns,
        "a_bytes_moved": float(flow.a.copies) * flow.a.bytes_per_copy,
        "b_bytes_moved": float(flow.b.copies) * flow.b.bytes_per_copy,
        "terms": [{"name": name, "cycles": float(cycles)} for name, cycles in evaluation.estimate.terms.items()],
    }


def candidate_rows(tuning: Tuning, *, workload_id: int = 0) -> list[dict[str, Any]]:
    """A plan stands once for each role that it has."""
    roles = {
        "best": [tuning.best],
        "default": [tuning.default] if tuning.default else [],
        "runner_up": tuning.runners_up,
        "family_best": tuning.family_bests,
        "front": tuning.front,
        "error_front": tuning.error_front,
        **{role: [each] if (each := getattr(tuning, role)) else [] for role in SIDE_ROLES},
    }
    return [candidate_row(tuning, each, role=role, workload_id=workload_id) for role in roles for each in roles[role]]


def trials_frame(tuning: Tuning, *, workload_id: int = 0) -> pl.DataFrame:
    """Each trial's outer choice and its best plan. One that was pruned has no time."""
    rows = [{"trial": number} | _trial_cells(trial) for number, trial in enumerate(tuning.trials)]
    schema = {"trial": pl.Int64} | schema_of(columns.PLAN) | dict.fromkeys(_MEMORIES, pl.String)
    frame = pl.DataFrame(rows, schema=schema | {"predicted_ns": pl.Float64, "plans_scored": pl.Int64})
    return frame_of([{"workload_id": workload_id} | stamp(tuning)]).join(frame, how="cross", maintain_order="right")


def _trial_cells(trial: Trial) -> dict[str, Any]:
    placement = {name: str(getattr(trial.choice.workload, name)) for name in _MEMORIES}
    scored = {"predicted_ns": trial.pick and trial.predicted_ns, "plans_scored": trial.plans_scored}
    return cells_of(trial.plan) | placement | scored
