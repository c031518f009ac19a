"""The configs that a device may time, as a space for the search. The cost model's predictions are its priors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution
from optuna.trial import FrozenTrial

from autotune.search.space import Effect, Features, Knob, Labels, Numbers, Space
from autotune.tables.columns import COLUMNS
from autotune.tuning.measuring.migration import key_of
from autotune.tuning.measuring.studies import DeviceStudy
from autotune.tuning.measuring.trials import LAYOUT_COLUMNS, Candidate
from cost_models.columns import Role, names_of
from cost_models.plans.plan import Plan
from cost_models.vocabulary import Word

_SIZES = ("cores", *names_of(Plan, Role.PER_CORE, Role.BLOCKING))
_BLOCKS = (("in0_block_w",), ("per_core_m", "per_core_n"), ("out_block_h", "out_block_w", "subblock_h", "subblock_w"))


@dataclass(frozen=True, kw_only=True)
class ModelErrors:
    """The ways in which the cost model may be wrong, each as a standard deviation of log time."""

    slope: float = 0.2  # it overstates or understates the differences between configs
    term: float = 0.15  # one of its named terms is too large or too small
    layout: float = 0.05  # one family, in one orientation
    untimed_layout: float = 0.09  # more of the same, where few timings back the model
    knob: float = 0.02  # one value of one size; and as much again for the values within two doublings
    block: float = 0.025  # one shape of a block, in one layout
    single: float = 0.005  # one config alone: near copies differ by 0.2 to 0.5% on cards


USUAL_ERRORS = ModelErrors()


class CandidateSpace(Space):
    """A card times one blocking, so the block sizes are parameters too. No floor rules a config out."""

    def __init__(self, candidates: Sequence[Candidate], study: DeviceStudy, errors: ModelErrors = USUAL_ERRORS) -> None:
        self.candidates, self._study, self._errors = candidates, study, errors
        self.prior_ns = np.array([each.predicted_ns for each in candidates], dtype=float)
        self.floor_ns = np.zeros(len(candidates))
        self._numbers = {each.key: number for number, each in enumerate(candidates)}

    @cached_property
    def knobs(self) -> Mapping[str, Knob]:
        """A recorded row that the model cannot read has no cells, and stands where the first that has some does."""
        first = next((each.cells for each in self.candidates if each.cells), {})
        return {name: Knob.of([each.cells.get(name, cell) for each in self.candidates]) for name, cell in first.items()}

    @cached_property
    def distributions(self) -> dict[str, BaseDistribution]:
        """A database refuses other categories or another scale than a study began with, so neither may vary."""
        return {
            name: CategoricalDistribution([str(word) for word in kind])
            if issubclass(kind := COLUMNS[name].kind, Word)
            else IntDistribution(min(knob.values), max(knob.values))
            for name, knob in self.knobs.items()
        }

    def parameters(self, choice: int) -> dict[str, Any]:
        return super().parameters(choice) | dict(self.candidates[choice].cells)

    @property
    def opening(self) -> Sequence[int]:
        """Among recorded rows none is marked, and the one that is predicted fastest goes first."""
        marked = [number for number, each in enumerate(self.candidates) if each.is_opening]
        return marked or np.argsort(self.prior_ns, kind="stable")[:1].tolist()

    def counts(self, trial: FrozenTrial) -> bool:
        return self._study.counts(trial)

    def choices_of(self, trials: Sequence[FrozenTrial]) -> list[int | None]:
        return [self._numbers.get(key_of(trial)) for trial in trials]

    def features(self, choices: Numbers) -> Features:
        errors = self._errors
        candidates = [self.candidates[choice] for choice in choices]
        rows = [{**each.cells, "cores": each.cores} for each in candidates]

        def labels(*names: str) -> Labels:
            return Knob.of([tuple(map(row.get, names)) for row in rows]).places

        layouts = labels(*LAYOUT_COLUMNS)
        effects = [
            Effect(errors.layout, layouts),
            Effect(errors.untimed_layout, np.where([each.extrapolated for each in candidates], layouts, -1)),
            *(Effect(errors.block, labels(*LAYOUT_COLUMNS, *names)) for names in _BLOCKS),
        ]
        for name in _SIZES:
            doublings = np.log2([row.get(name, 1) for row in rows]).astype(np.intp)
            effects += [Effect(errors.knob, labels(name)), Effect(errors.knob, doublings // 2)]
        terms = sorted({name for each in candidates for name in each.terms})
        cycles = np.array([[each.terms.get(name, 0.0) for name in terms] for each in candidates])
        shares = cycles / np.maximum(cycles.sum(axis=1, keepdims=True), 1)
        behind = np.log(self.prior_ns[choices] / self.prior_ns.min())
        trends = np.column_stack([errors.term * shares, errors.slope * behind])
        return Features(
            effects,
            trends,
            errors.single,
            designs=labels(*LAYOUT_COLUMNS, *_BLOCKS[0], *_BLOCKS[1]),
            precisions=choices,
            batches=choices,
        )
