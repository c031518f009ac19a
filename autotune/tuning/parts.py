"""One job's result, as a worker makes it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from autotune.results.parts import Part, packed
from autotune.results.result_tables import best_row, candidate_row, candidate_rows, trials_frame
from autotune.search.settings import SearchSettings
from autotune.search.tuning import tune
from autotune.tables.rows import case_cells
from autotune.tables.timed import TimedPlan
from autotune.tuning.jobs import Job
from autotune.tuning.options import is_worth_generating, saved_options
from cost_models.cycles.calibration import Calibration
from cost_models.errors import InputError
from cost_models.evaluation import Evaluation, evaluate
from cost_models.vocabulary import Family


def tuned_part(job: Job, settings: SearchSettings, calibration: Calibration, timed: Sequence[TimedPlan] = ()) -> bytes:
    """Whatever goes wrong with one workload is its result, and stops no other."""
    try:
        return packed(_part(job, settings, calibration, timed))
    except InputError as error:
        return packed({"error": str(error)})
    except Exception as error:
        return mishap_part(f"unexpected {type(error).__name__}: {error}")


def mishap_part(error: str) -> bytes:
    return packed({"error": error, "is_mishap": True})


def _part(job: Job, settings: SearchSettings, calibration: Calibration, timed: Sequence[TimedPlan]) -> Part:
    ran, plans = configs_that_ran(job, calibration), [each.plan for each in job.ran]
    tuning = tune(
        job.workload, job.board, settings, calibration, replaces=plans, timed=timed, b_is_weight=job.b_is_weight
    )
    roles = ["guessed" if each.is_guess else "ran" for each in job.ran]
    baselines = [candidate_row(tuning, each, role=role, workload_id=0) for each, role in zip(ran, roles, strict=True)]
    for_module = [tuning.best] * is_worth_generating(tuning.best, tuning) + [tuning.best_for_ttnn]
    part: Part = {
        "best": best_row(tuning, name=None),
        "pick": pick_figures(tuning.best, [*ran, tuning.default]),
        "for_module": [case_cells(each.case) | {"predicted_ns": each.predicted_ns} for each in for_module if each],
        "candidates": candidate_rows(tuning) + baselines,
        "trials": trials_frame(tuning).to_dict(as_series=False),
        "timed_plans": tuning.timed_plans,
    }
    if job.is_linked:
        part["options"] = saved_options(tuning, next(filter(None, [*ran, tuning.default]), tuning.best))
    return part


def configs_that_ran(job: Job, calibration: Calibration) -> list[Evaluation]:
    """They are judged in the L1 of the roomiest call, so that none is blamed for a search that calls share."""
    board = replace(job.board, l1_reserved_bytes=job.board.l1_reserved_bytes - job.spare_bytes)
    return [evaluate(each.case(job.workload, board), calibration) for each in job.ran]


def pick_figures(pick: Evaluation, baselines: Sequence[Evaluation | None]) -> dict[str, Any]:
    """What the table of layers needs besides the pick's row. ttnn's default is the last of the baselines."""
    case = pick.case
    moves = [
        f"output back from {move.source}"
        if move.tensor.name == "out"
        else f"{move.tensor.name.upper()} to {move.target}"
        for move in case.moves
        if not move.once
    ]
    return {
        "against": [each and _against(pick, each) for each in baselines],
        "is_generated": pick.plan.family is Family.CUSTOM,
        "a_layout": str(case.layouts.a),
        "b_layout": str(case.layouts.b),
        "out_layout": str(case.layouts.out),
        "moves": "; ".join(moves) or None,
        "l1_bytes": pick.l1_bytes,
        "b_bytes_saved": case.given.tensors["b"].bytes - case.workload.tensors["b"].bytes,
    }


def _against(pick: Evaluation, baseline: Evaluation) -> dict[str, Any]:
    """`own_ns` is the pick without its moves, on the scale of `baseline_ns`: that differs where both were timed."""
    ratio, low, high = pick.speedup_over(baseline)
    faults = (*baseline.verdict.broken, *baseline.verdict.hazards)
    return {
        "baseline_ns": baseline.predicted_ns,
        "timed_ns": baseline.measured_ns,
        "interval_ns": [baseline.estimate.low_ns, baseline.estimate.high_ns],
        "own_ns": baseline.predicted_ns / ratio - pick.move_ns,
        "low": low / ratio,
        "high": high / ratio,
        "cores": [baseline.cores, int(baseline.case.grid_cores)],
        "problem": "; ".join(f"{each.name}: {each.message}" for each in faults) or None,
    }
