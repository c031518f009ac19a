"""One job's result: made on a worker, sent back as bytes, and saved as a file of its own."""

from autotune.search.settings import SearchSettings
from autotune.search.tuning import tune
from autotune.store.parts import Part, packed
from autotune.store.result_tables import best_row, candidate_row, candidate_rows, result_row, trials_frame
from autotune.sweeps.jobs import Job
from cost_models.cycles.calibration import Calibration
from cost_models.errors import InputError
from cost_models.evaluation import evaluate
from cost_models.families import case_of


def tuned_part(job: Job, settings: SearchSettings, calibration: Calibration) -> bytes:
    """Whatever goes wrong with one workload is its result, and stops no other."""
    try:
        return packed(_part(job, settings, calibration))
    except InputError as error:
        return packed({"error": str(error)})
    except Exception as error:
        return mishap_part(f"unexpected {type(error).__name__}: {error}")


def mishap_part(error: str) -> bytes:
    return packed({"error": error, "is_mishap": True})


def _part(job: Job, settings: SearchSettings, calibration: Calibration) -> Part:
    ran = [evaluate(case_of(job.workload, job.board, plan), calibration) for plan in job.ran]
    tuning = tune(job.workload, job.board, settings, calibration, replaces=job.ran)
    for_ttnn = tuning.best_for_ttnn
    return {
        "best": best_row(tuning, name=None),
        "best_for_ttnn": result_row(for_ttnn, tuning.default) if for_ttnn else None,
        "candidates": candidate_rows(tuning) + [candidate_row(tuning, each, role="ran", workload_id=0) for each in ran],
        "trials": trials_frame(tuning).to_dict(as_series=False),
    }
