"""The inner level: every blocking under one outer choice. Worker processes import only this and the model."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from autotune.search.objective import ERROR_STEP, NEAR_TIE, Objective, changes_numerics
from autotune.support.allocator import keep_freed_memory
from cost_models.evaluation import charge, host_wait_ns, moves_ns, usable_ns
from cost_models.families.common.case import Case
from cost_models.legality.warnings import risks
from cost_models.numerics.formula import error_and_pcc
from cost_models.plans.arrays import Floats, occurs
from cost_models.plans.plan import SIZE_COLUMNS, Plan
from cost_models.space.batching import Spans, joined_cases
from cost_models.space.choice import Choice
from cost_models.vocabulary import TILE_SIDE

CHOICES_REMEMBERED = 6000


class Score(NamedTuple):
    """One plan of a choice, in figures."""

    ranked_ns: float  # charged_ns and move_ns
    charged_ns: float
    predicted_ns: float
    move_ns: float
    error: float
    pcc: float
    sizes: tuple[int, ...]  # the values of SIZE_COLUMNS
    within_bound: bool
    risk_count: int = 0  # of hanging or of wrong values

    @property
    def total_ns(self) -> float:
        return self.predicted_ns + self.move_ns


@dataclass(frozen=True, kw_only=True)
class Trial:
    """An outer choice, and the plans under it that none beats in both time and error, fastest first.

    It has none if it was pruned, because its least possible time could not win.
    """

    choice: Choice
    picks: tuple[Score, ...] = ()
    plans_scored: int = 0

    @cached_property
    def pick(self) -> Score | None:
        """The fastest within the bound on error or, with none, the fastest."""
        return next((each for each in self.picks if each.within_bound), self.picks[0] if self.picks else None)

    @cached_property
    def plan(self) -> Plan:
        return self.choice.plan(self.pick.sizes) if self.pick else self.choice.smallest().plan(0)

    @property
    def predicted_ns(self) -> float:
        return self.pick.predicted_ns if self.pick else math.inf


@dataclass
class _Scores:
    picks: tuple[Score, ...] = ()
    plans: int | None = None  # that were scored; None until that is done


Scored: TypeAlias = tuple[tuple[Score, ...], int]  # a choice's picks, and how many plans were scored for them


def scores_of(choices: Sequence[Choice], objective: Objective) -> list[Scored]:
    """A choice that holds no usable plan gets no picks."""
    keep_freed_memory()  # here, since a worker process starts here too
    scores = [(choice, _scores_of(_in_whole_tile_rows(choice), objective)) for choice in choices]
    _score([(choice, each) for choice, each in scores if each.plans is None], objective)
    return [(each.picks, each.plans or 0) for _, each in scores]


def score_choices(choices: Sequence[Choice], objective: Objective) -> list[Trial]:
    scored = zip(choices, scores_of(choices, objective), strict=True)
    return [Trial(choice=choice, picks=picks, plans_scored=plans) for choice, (picks, plans) in scored]


@lru_cache(CHOICES_REMEMBERED)
def _scores_of(choice: Choice, objective: Objective) -> _Scores:
    """Cache of each choice's scores, shared by the workloads of a sweep."""
    return _Scores()


def _in_whole_tile_rows(choice: Choice) -> Choice:
    """1, 8 and 32 rows make the same programs."""
    if (rows := choice.given.m_tiles * TILE_SIDE) == choice.given.m:
        return choice
    return replace(choice, workload=replace(choice.workload, m=rows), given=replace(choice.given, m=rows))


def _score(choices: Sequence[tuple[Choice, _Scores]], objective: Objective) -> None:
    picks: list[list[Score]] = [[] for _ in choices]
    scored = [0] * len(choices)
    for case, spans in joined_cases([choice for choice, _ in choices]):
        for place, span in spans:
            scored[place] += case.plans.shape[0] * (span.stop - span.start)
        for place, pick in _picks(case, spans, objective):
            picks[place].append(pick)
    for (_, scores), found, count in zip(choices, picks, scored, strict=True):
        scores.picks, scores.plans = _worth_keeping(found), count


def _picks(case: Case, spans: Spans, objective: Objective) -> Iterator[tuple[int, Score]]:
    """The best plan of each span for each K block, which is the only size that the error depends on.

    Where some plans have fewer risks than others, their best is given too, since it wins a near tie.
    """
    calibration, shape = objective.calibration, case.plans.shape
    predicted = admitted_ns(case, objective)
    if np.isinf(predicted).all():
        return
    charged = predicted * charge(case, calibration, objective.risk_weight)
    moves = moves_ns(case, calibration)
    if objective.host_call_ns and occurs(moves):
        moves = moves + host_wait_ns(case, predicted + moves, objective.host_call_ns)
    ranked = np.broadcast_to(charged + moves if occurs(moves) else charged, shape)
    risk_count = np.asarray(sum(risks(case).values(), start=np.int64(0)))
    figures = (ranked, charged, predicted, moves, *error_and_pcc(case), risk_count)
    figures += tuple(getattr(case.plans, name) for name in SIZE_COLUMNS)
    changed = changes_numerics(case.workload, case.given)
    fewer_risks = range(risk_count.min(), risk_count.max())
    for among in (ranked, *(np.where(risk_count <= most, ranked, np.inf) for most in fewer_risks)):
        columns = np.array([among[:, span].argmin(axis=1) + span.start for _, span in spans])
        owners, rows = np.nonzero(np.isfinite(among[np.arange(shape[0]), columns]))
        values = [_cells(each, rows, columns[owners, rows]) for each in figures]
        for owner, ranked_ns, charged_ns, ns, move_ns, error, pcc, count, *sizes in zip(
            owners.tolist(), *values, strict=True
        ):
            within = bool(objective.bound.allows(error, pcc, changes_numerics=changed))
            yield spans[owner][0], Score(ranked_ns, charged_ns, ns, move_ns, error, pcc, tuple(sizes), within, count)


def admitted_ns(case: Case, objective: Objective) -> Floats:
    """Each plan's predicted time; infinite where it is illegal, a hazard, or ruled out by the objective."""
    admitted = objective.admits(case)
    if not occurs(admitted):
        return np.inf
    predicted = usable_ns(case, objective.calibration)
    return predicted if np.all(admitted) else np.where(admitted, predicted, np.inf)


def _cells(column: Floats, rows: NDArray[np.intp], columns: NDArray[np.intp]) -> list[Any]:
    """The cells at those places, of a figure that broadcasts to a batch's two axes."""
    if not isinstance(column, np.ndarray) or column.size == 1:
        return [np.asarray(column).item()] * len(rows)
    height, width = (1, *column.shape)[-2:]
    cells: list[Any] = column.reshape(height, width)[rows if height > 1 else 0, columns if width > 1 else 0].tolist()
    return cells


def undominated(picks: Iterable[Score]) -> Iterator[Score]:
    """Fastest first, each more exact than the last. The fastest within the bound is always among them."""
    least_error, has_one_within = math.inf, False
    for pick in sorted(picks):
        if pick.error < least_error * ERROR_STEP or (pick.within_bound and not has_one_within):
            least_error = min(least_error, pick.error)
            has_one_within = has_one_within or pick.within_bound
            yield pick


def _worth_keeping(scores: Sequence[Score]) -> tuple[Score, ...]:
    """The front of time against error, and the same among the safer plans that nearly tie with the fastest."""
    kept = set(undominated(scores))
    if best := min((each for each in kept if each.within_bound), default=None):
        near = [each for each in scores if each.total_ns <= NEAR_TIE * best.total_ns and each.within_bound]
        for most in {each.risk_count for each in near if each.risk_count < best.risk_count}:
            kept.update(undominated(each for each in near if each.risk_count <= most))
    return tuple(sorted(kept))


def l1_front(choices: list[Choice], objective: Objective, *, step: float) -> list[Case]:
    """The plans under `choices` that none beats in both time and L1, fastest first, each `step` times leaner."""
    points = []
    for choice in choices:
        for plans in choice.plans():
            case = choice.case(plans)
            changed = changes_numerics(case.workload, case.given)
            within = objective.bound.allows(*error_and_pcc(case), changes_numerics=changed)
            times = np.where(within, admitted_ns(case, objective), np.inf)
            times, sizes = (np.broadcast_to(each, plans.shape).ravel() for each in (times, case.buffer_bytes))
            order = np.lexsort((sizes, times))[: np.isfinite(times).sum()]
            _, firsts = np.unique(np.minimum.accumulate(sizes[order]), return_index=True)
            points += [(times[place], sizes[place], choice, plans, place) for place in order[firsts]]
    front, ceiling = [], math.inf
    for _, size, choice, plans, place in sorted(points, key=lambda point: point[:2]):
        if size < ceiling:
            front.append(choice.case(plans.plan(place)))
            ceiling = size / step
    return front
