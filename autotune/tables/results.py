"""The result columns of one evaluated plan."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np

from autotune.tables.rows import case_cells
from codegen.log_lines import cfg_line
from cost_models.attention.evaluation import AttentionEvaluation
from cost_models.columns import stored
from cost_models.cycles import Estimate, move_ns
from cost_models.evaluation import Evaluation
from cost_models.plans.arrays import Figure, unboxed
from cost_models.plans.conditions import Finding
from cost_models.plans.distinct import row_by_row
from cost_models.plans.layouts import Move

HOST_WAIT = "waiting for the host"

AnyEvaluation = TypeVar("AnyEvaluation", Evaluation, AttentionEvaluation)


def result_cells(evaluation: Evaluation, default: Evaluation | None) -> dict[str, Any]:
    """The vocabulary's result columns: single cells for one plan, and columns of them for the rows of a table."""
    return common_result_cells(evaluation, default) | {"cfg_line": cfg_line(evaluation.case)}


def common_result_cells(evaluation: AnyEvaluation, default: AnyEvaluation | None) -> dict[str, Any]:
    """The result columns that every kind of tuned op has."""
    verdict = evaluation.verdict
    speedup = evaluation.speedup_over(default) if default else (None,) * 3
    return {
        "legal": int(evaluation.legal),
        "reason": _sentences(verdict.broken),
        "hazard": _sentences(verdict.hazards),
        "warning": _sentences(verdict.warnings),
        "buffer_bytes": evaluation.buffer_bytes,
        "cores": evaluation.cores,
        **estimate_cells(evaluation.estimate),
        "move_ns": evaluation.move_ns,
        "timed_ns": evaluation.measured_ns,
        "predicted_error": evaluation.predicted_error,
        "predicted_pcc": evaluation.predicted_pcc,
        "default_ns": default and default.predicted_ns,
        **dict(zip(("speedup", "speedup_low", "speedup_high"), speedup, strict=True)),
    }


def estimate_cells(estimate: Estimate) -> dict[str, Any]:
    return {
        "predicted_ns": estimate.predicted_ns,
        "predicted_low_ns": estimate.low_ns,
        "predicted_high_ns": estimate.high_ns,
        "extrapolated": unboxed(np.int64(estimate.extrapolated)),
        "evidence": stored(estimate.evidence),
        "evidence_reason": estimate.evidence_reason,
        "utilisation": estimate.utilisation,
        "bottleneck": estimate.bottleneck,
    }


def _sentences(findings: Sequence[Finding]) -> Figure:
    """Row by row, each finding after its name, or None where there is none."""
    names = [finding.name for finding in findings]
    messages = [finding.message for finding in findings]
    return row_by_row(
        lambda *row: "; ".join([f"{name}: {text}" for name, text in zip(names, row, strict=True) if text]) or None,
        messages,
    )


def result_row(evaluation: Evaluation, default: Evaluation | None) -> dict[str, Any]:
    """A whole row: device, workload, plan and result. `read_row` makes the same values of it again."""
    return case_cells(evaluation.case) | result_cells(evaluation, default)


def detail_cells(evaluation: Evaluation) -> dict[str, Any]:
    """The itemised figures that a report draws."""
    flow = evaluation.flow
    return common_detail_cells(evaluation) | {
        "a_bytes_moved": float(flow.a.copies) * flow.a.bytes_per_copy,
        "b_bytes_moved": float(flow.b.copies) * flow.b.bytes_per_copy,
    }


def common_detail_cells(evaluation: Evaluation | AttentionEvaluation) -> dict[str, Any]:
    return {
        "l1_bytes": evaluation.l1_bytes,
        "roofline_ns": evaluation.estimate.roofline_ns,
        "terms": [{"name": name, "cycles": float(cycles)} for name, cycles in evaluation.estimate.terms.items()],
    }


def layout_cells(evaluation: Evaluation) -> dict[str, Any]:
    """Where the plan takes and leaves its tensors, and each move of a call with its time."""
    case = evaluation.case
    times = {
        _in_words(move): float(move_ns(move, case.board, evaluation.calibration))
        for move in case.moves
        if not move.once
    }
    moves = "; ".join(times) or None
    if (wait_ns := evaluation.move_ns - sum(times.values())) > 1:
        times[HOST_WAIT] = wait_ns
    b, layout = case.workload.tensors["b"], case.layouts.b
    return {
        "a_layout": str(case.layouts.a),
        "b_layout": str(layout),
        "out_layout": str(case.layouts.out),
        "moves": moves,
        "move_times": [{"name": name, "ns": ns} for name, ns in times.items()],
        "b_bytes": int(max(layout.cores * layout.tiles, b.tiles) * b.dtype.tile_bytes),  # with the shards' padding
        "b_bytes_saved": case.given.tensors["b"].bytes - b.bytes,
    }


def _in_words(move: Move) -> str:
    name = move.tensor.name
    if not move.source.differs_from(move.target):
        return f"output back to {move.dtype}" if name == "out" else f"{name.upper()} to {move.dtype}"
    return f"output back from {move.source}" if name == "out" else f"{name.upper()} to {move.target}"


def finding_cells(findings: Iterable[Finding], own_names: Collection[str]) -> list[dict[str, Any]]:
    """The cell `findings`. `own_names` are those of the warnings that the call has already."""
    return [{**each._asdict(), "is_own": each.name in own_names} for each in findings]
