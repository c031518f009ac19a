"""Many workloads as columns, so that the rows of a table are scored in one call."""

from dataclasses import dataclass
from typing import Self

from cost_models.columns import names_of
from cost_models.plans.arrays import Figure, uniform
from cost_models.problem.workload import Workload

WORKLOAD_SIZES = ("m", "k", "n", "batch")


@dataclass(frozen=True, kw_only=True, eq=False)
class Workloads(Workload):
    """Workloads that differ only in their sizes, which the caller has checked. All have batches, or none has."""

    m: Figure
    k: Figure
    n: Figure
    batch: Figure = 1

    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def __post_init__(self) -> None:
        """Columns cannot be checked as single cells are."""

    @classmethod
    def like(cls, workload: Workload, **sizes: Figure) -> Self:
        return cls(**{name: getattr(workload, name) for name in names_of(Workload)} | sizes)

    @property
    def has_batches(self) -> bool:
        return bool(uniform(self.batch > 1))

    @property
    def has_padded_k(self) -> bool:
        return bool(uniform(super().has_padded_k))


def single(workload: Workload) -> Workload:
    """One row of `Workloads` as a plain workload."""
    return Workload(**{name: getattr(workload, name) for name in names_of(Workload)})
