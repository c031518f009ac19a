"""One job's result: made on a worker, sent back as bytes, and saved as a file of its own."""

import gzip
import json
import zlib
from dataclasses import replace
from typing import Any, NotRequired, TypedDict

from autotune.search.settings import SearchSettings
from autotune.search.tuning import Tuning, tune
from autotune.store.result_tables import best_row, candidate_row, candidate_rows, result_row, trials_frame
from autotune.sweeps.jobs import Job
from cost_models.cycles.calibration import Calibration
from cost_models.errors import InputError
from cost_models.evaluation import Evaluation, evaluate
from cost_models.families import case_of
from cost_models.versions import FORMAT_VERSION, check_format_version


class Part(TypedDict):
    """Either an error or the tables' rows, whose `workload_id` is set when the parts are joined."""

    format_version: int
    error: NotRequired[str]
    is_mishap: NotRequired[bool]  # the error may not happen again, so the next run tries again
    best: NotRequired[dict[str, Any]]
    best_for_ttnn: NotRequired[dict[str, Any] | None]
    candidates: NotRequired[list[dict[str, Any]]]  # those with the role `ran` are in the order of `Job.ran`
    trials: NotRequired[dict[str, list[Any]]]


def tuned_part(job: Job, settings: SearchSettings, calibration: Calibration) -> bytes:
    """Whatever goes wrong with one workload is its result, and stops no other."""
    try:
        return _packed(_part(job, settings, calibration))
    except InputError as error:
        return _packed({"format_version": FORMAT_VERSION, "error": str(error)})
    except Exception as error:
        return mishap_part(f"unexpected {type(error).__name__}: {error}")


def mishap_part(error: str) -> bytes:
    return _packed({"format_version": FORMAT_VERSION, "error": error, "is_mishap": True})


def unpacked(content: bytes, what: object) -> Part | None:
    """None if the bytes are damaged."""
    try:
        part: Part = json.loads(gzip.decompress(content))
        version = part["format_version"]
    except (OSError, EOFError, ValueError, LookupError, TypeError, zlib.error):
        return None
    check_format_version(version, what)
    return part


def _packed(part: Part) -> bytes:
    return gzip.compress(json.dumps(part).encode(), compresslevel=3, mtime=0)


def _part(job: Job, settings: SearchSettings, calibration: Calibration) -> Part:
    ran = [evaluate(case_of(job.workload, job.board, plan), calibration) for plan in job.ran]
    tuning = _against(tune(job.workload, job.board, settings, calibration), ran)
    for_ttnn = tuning.best_for_ttnn
    return {
        "format_version": FORMAT_VERSION,
        "best": best_row(tuning, name=None),
        "best_for_ttnn": result_row(for_ttnn, tuning.default) if for_ttnn else None,
        "candidates": candidate_rows(tuning) + [candidate_row(tuning, each, role="ran", workload_id=0) for each in ran],
        "trials": trials_frame(tuning).to_dict(as_series=False),
    }


def _against(tuning: Tuning, ran: list[Evaluation]) -> Tuning:
    """The winner keeps any throttle that ran, which guards against hangs, and must beat the safe configs that ran."""
    best, limits = tuning.best, tuning.settings.limits()
    if throttle_level := max((each.plan.throttle_level for each in ran), default=0):
        best = evaluate(
            case_of(best.workload, best.board, replace(best.plan, throttle_level=throttle_level)), tuning.calibration
        )
    rivals = [
        each
        for each in ran
        if each.usable and limits.allows(each.plan, each.cores) and each.plan.throttle_level == throttle_level
    ]
    return replace(tuning, best=min([*rivals, best], key=lambda each: each.predicted_ns))
