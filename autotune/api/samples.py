"""The error of plans on a user's own tensors, for `run` and `explain`."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from autotune.search.settings import SearchSettings
from autotune.search.tuning import Tuning
from cost_models.errors import InputError
from cost_models.evaluation import Evaluation
from cost_models.families.common.case import Case
from cost_models.numerics.samples import Accuracy, Samples, emulated_accuracy

MAX_SEARCHES = 8
TIGHTER = 0.98  # each search asks for a little less error than the samples need, so that it moves on


def accuracy_on(samples: Samples | None, plans: Iterable[Evaluation | None]) -> dict[Case, Accuracy]:
    return {each.case: emulated_accuracy(each.case, samples) for each in plans if each} if samples else {}


def sample_cells(accuracy: Accuracy | None) -> dict[str, float]:
    return {"sample_error": accuracy.error, "sample_pcc": accuracy.pcc} if accuracy else {}


def within_bound_on(samples: Samples, tuned: Callable[[SearchSettings], Tuning], settings: SearchSettings) -> Tuning:
    """A tuning whose winner keeps the user's bound on the samples too, where outliers may give it a larger error.

    While the winner does not, the search is repeated with a bound that is tighter by as much as the winner missed.
    """
    tuning = tuned(settings)
    for _ in range(MAX_SEARCHES):
        best = tuning.best
        found = emulated_accuracy(best.case, samples)
        excess = found.error / settings.max_error if settings.max_error else 0
        if settings.min_pcc and found.pcc < settings.min_pcc:
            excess = max(excess, 1 / TIGHTER, ((1 - found.pcc) / max(1 - settings.min_pcc, 1e-12)) ** 0.5)
        if excess <= 1:
            return replace(tuning, settings=replace(tuning.settings, max_error=settings.max_error))
        try:
            tuning = tuned(replace(settings, max_error=max(TIGHTER * best.error / min(excess, 1.25), 1e-9)))
        except InputError:
            break
    remedy = "" if settings.limits().frees_numerics else ", or let --explore numerics raise the fidelity"
    raise InputError(
        f"no plan keeps the bound on your samples: the last one tried has an error of {found.error:.3g} and a PCC of "
        f"{found.pcc:.6f} on them. Loosen --max-error or --min-pcc, use wider formats{remedy}"
    )
