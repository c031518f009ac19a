"""The values that the space, the sampler and the measurement pass between them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from cost_models.columns import Role, cells_of, names_of, stored
from cost_models.evaluation import Evaluation
from cost_models.plans.plan import Plan
from cost_models.versions import field_defaults, identity
from cost_models.vocabulary import Word

DEFAULT_KEY = "default"  # the candidate that is ttnn's own choice
LAYOUT_COLUMNS = names_of(Plan, Role.ORDER)
PLAN_DEFAULTS = {name: stored(default) for name, default in field_defaults(Plan).items()}


def config_key(cells: Mapping[str, Any]) -> str:
    """Names a plan in a study, across runs, machines and releases of autotune."""
    return identity(cells, PLAN_DEFAULTS)[:16]


@dataclass(frozen=True, kw_only=True)
class Candidate:
    """A config that a trial may be spent on, with all that is known of it beforehand."""

    key: str  # names it in the study
    cells: Mapping[str, Any]  # its plan columns
    predicted_ns: float
    cores: int
    terms: Mapping[str, float]  # the model's named cycles
    extrapolated: bool = False
    is_opening: bool = False  # it gets one of the first trials, whatever the sampler

    @classmethod
    def of(cls, key: str, evaluation: Evaluation) -> Self:
        return cls(
            key=key,
            cells=cells_of(evaluation.plan),
            predicted_ns=evaluation.predicted_ns,
            cores=evaluation.cores,
            terms=evaluation.estimate.terms,
            extrapolated=evaluation.estimate.extrapolated,
        )


class Status(Word):
    """How a trial ended."""

    PASSED = "passed"  # its output matched the reference: only these can win
    ACCEPTED = "accepted"  # by the mock device, which computes nothing
    WRONG = "wrong"
    REJECTED = "rejected"
    HUNG = "hung"
    CRASHED = "crashed"
    ABANDONED = "abandoned"  # its tuner was stopped, or another took the config first: it costs no budget

    @property
    def is_failure(self) -> bool:
        return self in (Status.WRONG, Status.REJECTED, Status.HUNG, Status.CRASHED)


@dataclass(frozen=True, kw_only=True)
class TrialOutcome:
    """What one trial showed. Only a config that passed on a card has a time."""

    status: Status
    detail: str | None = None
    pcc: float | None = None
    duration_ns: float | None = None  # the median of the repeats
    spread_ns: float | None = None  # their interquartile range
    repeats: int | None = None


@dataclass(frozen=True, kw_only=True)
class DeviceTrial:
    number: int
    key: str
    cells: Mapping[str, Any]
    notes: Mapping[str, Any]  # what its tuner recorded with it: the prediction, the calibration, ttnn's release
    outcome: TrialOutcome | None  # None while it runs

    @property
    def duration_ns(self) -> float | None:
        return self.outcome.duration_ns if self.outcome else None
