"""The few thousand choices that the sampler weighs, and which of them promise most. Times here are logarithms."""

import math

import numpy as np

from autotune.search.correction import Correction, Draws
from autotune.search.history import History
from autotune.search.space import Labels, Numbers, Space, Vector

LENGTH = 8000
FINALISTS = 256  # of the winner's goal, for which draws are made; other goals get fewer, by their weights
LEARNED_TRIALS = 256
STEPS = 12  # in which a round is filled: each knows what the earlier ones may already gain
FIRST_GAIN = 0.3  # that a goal's first trial counts as
SMOOTHING = 0.002  # so that choices which no draw favours are still in an order
OPT = 1.0
REL = 0.5


class Shortlist:
    """The open choices with the best priors, each beside its own goals and its own group, and all that were tried."""

    def __init__(self, history: History, open_choices: Numbers, size: int, *, draws: int, seed: int) -> None:
        space = history.space
        leading = _leading(space, open_choices, max(LENGTH, 4 * size))
        self._choices = np.union1d(leading, np.array([*history.trials, *history.dropped], dtype=np.intp))
        self._is_open = np.isin(self._choices, leading)
        self._is_whole = len(leading) == len(open_choices)
        self._features, self._priors = space.features(self._choices), np.log(space.prior_ns[self._choices])
        self._correction = Correction(self._features, draws, seed)
        self._members = np.array([goal.groups[space.groups[self._choices]] for goal in space.goals])
        self._designs, self._precisions = (
            np.unique(each, return_inverse=True)[1] for each in (self._features.designs, self._features.precisions)
        )

    def narrow_to(self, open_choices: Numbers, history: History, size: int) -> bool:
        """Close all other choices. Returns whether the list still serves for a round of that size."""
        is_open = np.zeros(len(history.space), dtype=np.bool_)
        is_open[open_choices] = True
        self._is_open = is_open[self._choices]
        knows_all = np.isin([*history.trials, *history.dropped], self._choices).all()
        return bool(knows_all and self._is_open.sum() >= min(len(open_choices), max(LENGTH // 4, 2 * size)))

    def most_promising(self, history: History, bests_ns: Vector, size: int) -> list[tuple[int, float]]:
        """Choices, each with the share of time that it is expected to gain beyond those before it, over all goals."""
        goals, (choices, times_ns, is_within) = history.space.goals, history.columns()
        rows, is_timed = np.searchsorted(self._choices, choices), np.isfinite(times_ns)
        self._learn(rows[is_timed], np.log(times_ns[is_timed]))
        usable = _chances(self._designs, rows, np.searchsorted(self._choices, history.dropped))
        within = usable * _chances(self._precisions, rows[is_within], rows[~is_within])
        mean, spread = self._correction.outlook()
        hopes = self._priors + mean - OPT * spread - 0.1 * np.log(usable)

        order = np.flatnonzero(self._is_open)
        order = order[np.argsort(hopes[order])]
        bounded_order = order[np.argsort(hopes[order] - 0.1 * np.log(within[order] / usable[order]), kind="stable")]
        lists = []
        for goal, members in zip(goals, self._members, strict=True):
            own = bounded_order if goal.is_bounded else order
            lists.append(own[members[own]][: math.ceil(max(FINALISTS, 2 * size) * goal.weight**0.5)])
        owners = np.arange(len(goals)).repeat([len(each) for each in lists])
        finalists, entries = np.unique(np.concatenate(lists), return_inverse=True)
        is_bounded = np.array([goal.is_bounded for goal in goals])
        worth = np.array([goal.weight for goal in goals])[owners]
        worth = worth * np.where(is_bounded[owners], within[finalists[entries]], usable[finalists[entries]])

        times = self._draws(finalists)
        firsts = [(self._priors + mean)[own].min(initial=math.inf) + FIRST_GAIN for own in lists]
        bests = np.minimum(np.log(bests_ns), firsts).astype(np.float32)[:, None].repeat(times.shape[1], axis=1)
        self._suppose(bests, rows[~is_timed])
        found: list[tuple[int, float]] = []
        is_taken, size, entry_times = (
            np.zeros(len(finalists), dtype=np.bool_),
            min(size, len(finalists)),
            times[entries],
        )
        while len(found) < size:
            leads = bests[owners] - entry_times
            gains = np.bincount(entries, worth * (leads + np.sqrt(leads * leads + SMOOTHING**2)).mean(axis=1) / 2)
            gains[is_taken] = -1
            taken = np.argsort(-gains, kind="stable")[: min(math.ceil(size / STEPS), size - len(found))]
            is_taken[taken] = True
            found += zip(self._choices[finalists[taken]].tolist(), gains[taken].tolist(), strict=True)
            self._suppose(bests, finalists[taken], times[taken])
        return found

    def _learn(self, rows: Numbers, times: Vector) -> None:
        """Of too many trials, those that lead a goal by most teach the most."""
        if len(rows) > LEARNED_TRIALS:
            members = self._members[:, rows]
            own = np.where(members, times, math.inf)
            behind = np.where(members, times - own.min(axis=1, keepdims=True), math.inf).min(axis=0)
            kept = np.argsort(behind, kind="stable")[:LEARNED_TRIALS]
            rows, times = rows[kept], times[kept]
        self._correction.learn(rows, times - self._priors[rows])

    def _draws(self, rows: Numbers) -> Draws:
        return self._correction.draws(rows) + self._priors[rows, None].astype(np.float32)

    def _suppose(self, bests: Draws, rows: Numbers, times: Draws | None = None) -> None:
        """Lower each goal's best, draw by draw, as if those choices had been timed. Near copies then gain little."""
        times = self._draws(rows) if times is None else times
        own = np.where(self._members[:, rows, None], times, np.float32(math.inf))
        np.minimum(bests, own.min(axis=1, initial=math.inf), out=bests)


def _leading(space: Space, choices: Numbers, count: int) -> Numbers:
    if len(choices) <= count:
        return choices
    priors, groups = np.log(space.prior_ns[choices]), space.groups[choices]
    of_group = np.full(len(space.goals[0].groups), math.inf)
    np.minimum.at(of_group, groups, priors)
    of_goal = np.max(
        [
            np.where(goal.groups, of_group[goal.groups].min(initial=math.inf) + 0.05 * math.log(goal.weight), -math.inf)
            for goal in space.goals
        ],
        axis=0,
    )
    behind = priors - (REL * of_group + (1 - REL) * of_goal).take(groups)
    return choices[np.argpartition(behind, count)[:count]]


def _chances(labels: Labels, successes: Numbers, failures: Numbers) -> Vector:
    """For each row, the share of successes among those with its label, counting one more."""
    good, bad = (np.bincount(labels[rows], minlength=labels.max() + 1) for rows in (successes, failures))
    return np.asarray(((1 + good) / (1 + good + bad))[labels] ** 2)
