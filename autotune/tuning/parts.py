"""One job's result, as a worker makes it."""

import copy
from collections.abc import Sequence
from pathlib import Path

from autotune.model.picks import Job
from autotune.results.parts import Part, packed, part_of
from autotune.search.settings import SearchSettings
from autotune.search.tuning import tune
from autotune.support.workers import copyable_locks
from autotune.tables.timed import TimedPlan
from autotune.tuning.attention import attention_part
from cost_models.attention.call import Attention
from cost_models.cycles.calibration import Calibration
from cost_models.errors import InputError


def tuned_part(
    job: Job,
    settings: SearchSettings,
    calibration: Calibration,
    timed: Sequence[TimedPlan] = (),
    storage: Path | str | None = None,
) -> bytes:
    """Whatever goes wrong with one workload is its result, and stops no other."""
    try:
        with copyable_locks():
            own = copy.deepcopy(settings)  # a sampler has state, which must not depend on the worker's earlier jobs
        if isinstance(job.workload, Attention):
            return packed(attention_part(job, own, calibration, storage))
        return packed(part_of(tune(job, own, calibration, timed=timed, storage=storage)))
    except InputError as error:
        return packed(Part(error=str(error)))
    except Exception as error:
        return mishap_part(f"unexpected {type(error).__name__}: {error}")


def mishap_part(error: str) -> bytes:
    return packed(Part(error=error, is_mishap=True))
