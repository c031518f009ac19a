"""The error of plans on a user's own tensors, for `run` and `explain`."""

from collections.abc import Iterable

from cost_models.evaluation import Evaluation
from cost_models.families.common.case import Case
from cost_models.numerics.samples import Accuracy, Samples, emulated_accuracy


def accuracy_on(samples: Samples | None, plans: Iterable[Evaluation | None]) -> dict[Case, Accuracy]:
    return {each.case: emulated_accuracy(each.case, samples) for each in plans if each} if samples else {}


def sample_cells(accuracy: Accuracy | None) -> dict[str, float]:
    return {"sample_error": accuracy.error, "sample_pcc": accuracy.pcc} if accuracy else {}
