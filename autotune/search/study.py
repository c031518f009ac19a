"""The outer level: which choices get a trial, and in what order."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext

import numpy as np
import optuna
from joblib import Parallel, delayed

from autotune.search.sampler import UntriedChoiceSampler
from autotune.search.scoring import Trial, score_choices
from autotune.search.settings import SearchSettings
from autotune.support.workers import local_workers
from cost_models.cycles.calibration import Calibration
from cost_models.problem.hardware import Board
from cost_models.space.choices import Choice

ROUNDS = 24  # results reach the sampler this often, however many jobs score them: so jobs cannot change the answer
TASK_CHOICES = 64  # scored in one joblib task, where their small batches share calls of the model
PROPOSALS = 48  # calls of TPE in one search
OPENING_SHARE = 0.4  # of the budget, at most, for the widest grid of each kind of choice
_SIZES = ("grid_x", "grid_y", "cores")

Scorer = Callable[[Sequence[Choice]], Iterator[Trial]]


def search(
    space: Sequence[Choice], board: Board, calibration: Calibration, settings: SearchSettings, *, jobs: int
) -> Iterator[Trial]:
    """Yield `trial_count` trials, as they are scored. No choice is tried twice."""
    with local_workers() if jobs > 1 else nullcontext(), Parallel(n_jobs=jobs, return_as="generator") as parallel:

        def scorer(batch: Sequence[Choice]) -> Iterator[Trial]:
            tasks = (batch[start : start + TASK_CHOICES] for start in range(0, len(batch), TASK_CHOICES))
            for trials in parallel(delayed(score_choices)(task, board, calibration) for task in tasks):
                yield from trials

        if settings.exhaustive:
            yield from scorer(space)
        else:
            yield from optimise(space, board, settings, scorer)


def trial_count(space: Sequence[Choice], settings: SearchSettings) -> int:
    return len(space) if settings.exhaustive else min(settings.budget, len(space))


def optimise(space: Sequence[Choice], board: Board, settings: SearchSettings, scorer: Scorer) -> Iterator[Trial]:
    budget = trial_count(space, settings)
    points = [choice.parameters for choice in space]
    sampler = UntriedChoiceSampler(points, seed=settings.seed, trials_per_proposal=math.ceil(budget / PROPOSALS))
    with quiet_optuna():
        study = optuna.create_study(sampler=sampler, direction="minimize")
    choice_at = {tuple(point.values()): choice for point, choice in zip(points, space, strict=True)}
    floors_ns = np.array([_math_floor_ns(choice, board) for choice in space])

    opening = _opening(space, floors_ns, budget)
    for place in opening:
        study.enqueue_trial(dict(points[place]))
    sampler.untried[opening] = False

    done, size, best_ns = 0, len(opening), math.inf
    while size:
        asked = [study.ask(sampler.distributions) for _ in range(size)]
        batch = [choice_at[tuple(trial.params.values())] for trial in asked]
        for trial, scored in zip(asked, scorer(batch), strict=True):
            study.tell(trial, scored.predicted_ns)
            best_ns = min(best_ns, scored.predicted_ns)
            yield scored
        sampler.promising = floors_ns < best_ns
        done += size
        size = min(math.ceil(budget / ROUNDS), budget - done)


@contextmanager
def quiet_optuna() -> Iterator[None]:
    """Within the block, Optuna logs only warnings."""
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(verbosity)


def _math_floor_ns(choice: Choice, board: Board) -> float:
    """No plan under this choice can be faster: its cores' math alone takes this long."""
    cycles = choice.workload.tile_products * choice.workload.fidelity.tile_product_cycles
    return cycles / choice.split.cores * 1000 / board.clock_mhz


def _opening(space: Sequence[Choice], floors_ns: np.ndarray, budget: int) -> list[int]:
    """The choices to enqueue: all if the budget allows, or else the one of each kind that has the most cores."""
    if budget == len(space):
        return list(range(budget))
    first_of_kind: dict[object, int] = {}
    for place in np.argsort(floors_ns, kind="stable").tolist():
        kind = tuple(value for name, value in space[place].parameters.items() if name not in _SIZES)
        first_of_kind.setdefault(kind, place)
    return list(first_of_kind.values())[: math.ceil(OPENING_SHARE * budget)]
