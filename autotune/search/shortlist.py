"""The few thousand choices that the sampler weighs, and which of them promise most. Times here are logarithms."""

import math
from itertools import islice

import numpy as np

from autotune.search.correction import Correction, Draws
from autotune.search.history import History
from autotune.search.space import Labels, Mask, Numbers, Space, Vector

LENGTH = 6000
FINALISTS = 256  # of the winner's goal, whose draws are compared; a lighter goal gets fewer
LEARNED_TRIALS = 128  # the regression's cost grows with their cube
STEPS = 12  # in which a round is filled: each allows for what the earlier ones may already gain
FIRST_GAIN = 0.3  # the most that a trial can count as gaining, such as a goal's first
SMOOTHING = 0.002  # of a gain, so that choices which no draw favours are still in an order
LARGE_ROUND, BATCH_SIZE = 40, 4  # in a round of this size, each choice brings the best others of its batch
DOUBT = 0.1  # in picking finalists, a chance of 1/e to be of use counts as this much slower


class Shortlist:
    """The open choices with the best priors, and all that were tried. A row is a place in this list."""

    def __init__(self, history: History, open_choices: Numbers, size: int, *, draws: int, seed: int) -> None:
        space = history.space
        leading = _leading(space, open_choices, max(LENGTH, 4 * size))
        self._choices = np.union1d(leading, np.array([*history.trials, *history.dropped], dtype=np.intp))
        self._is_open = np.isin(self._choices, leading)
        features = space.features(self._choices)
        self._priors = np.log(space.prior_ns[self._choices])
        self._correction = Correction(features, draws, seed)
        self._designs = np.unique(features.designs, return_inverse=True)[1]
        self._precisions = np.unique(features.precisions, return_inverse=True)[1]
        self._batches = features.batches
        self._members = np.array([goal.groups for goal in space.goals])[:, space.groups[self._choices]]
        self._weights = np.array([goal.weight for goal in space.goals])
        self._is_bounded = np.array([goal.is_bounded for goal in space.goals], dtype=np.intp)

    def narrow_to(self, open_choices: Numbers, history: History, size: int) -> bool:
        """Close all other choices. Returns whether the list still serves for a round of that size."""
        self._is_open = _are_among(self._choices, open_choices)
        knows_all = _are_among(np.array([*history.trials, *history.dropped], dtype=np.intp), self._choices).all()
        return bool(knows_all and self._is_open.sum() >= min(len(open_choices), max(LENGTH // 4, 2 * size)))

    def most_promising(self, history: History, bests_ns: Vector, size: int) -> dict[int, float]:
        """Choices, each with the share of time that it is expected to gain beyond those before it, over all goals."""
        choices, times_ns, is_within = history.columns()
        rows = np.searchsorted(self._choices, choices)
        is_timed = np.isfinite(times_ns)
        self._learn(rows[is_timed], np.log(times_ns[is_timed]))
        in_vain = np.concatenate([rows[~is_timed], np.searchsorted(self._choices, history.dropped)])
        timed = _chances(self._designs, rows[is_timed], in_vain)
        chances = np.array([timed, timed * _chances(self._precisions, rows[is_within], rows[~is_within])])

        errors, spreads = self._correction.outlook()
        expected = self._priors + errors
        hopes = expected - spreads - DOUBT * np.log(chances)
        finalists = self._finalists(hopes, max(FINALISTS, 2 * size))
        firsts = [expected[own].min(initial=math.inf) + FIRST_GAIN for own in finalists]
        bests = np.minimum(np.log(bests_ns), firsts).astype(np.float32)[:, None]
        bests = self._lowered(bests, rows[~is_timed], self._draws(rows[~is_timed]))
        found = self._greedily(finalists, chances, bests, size)
        taken = self._in_batches(list(found), hopes[0]) if size >= LARGE_ROUND else found
        return {int(self._choices[row]): found.get(row, 0.0) for row in taken}

    def _learn(self, rows: Numbers, times: Vector) -> None:
        """Fit the correction to the trials.

        Of too many trials, those that come nearest to leading a goal teach the most.
        """
        if len(rows) > LEARNED_TRIALS:
            members = self._members[:, rows]
            leaders = np.where(members, times, math.inf).min(axis=1, keepdims=True)
            behind = np.where(members, times - leaders, math.inf).min(axis=0)
            kept = np.argsort(behind, kind="stable")[:LEARNED_TRIALS]
            rows, times = rows[kept], times[kept]
        self._correction.learn(rows, times - self._priors[rows])

    def _finalists(self, hopes: Vector, most: int) -> list[Numbers]:
        """For each goal, the open rows with the best hopes. Those are given without the bound on error, and with it."""
        rows = np.flatnonzero(self._is_open)
        orders = [rows[np.argsort(each[rows], kind="stable")] for each in hopes]
        return [
            orders[is_bounded][members[orders[is_bounded]]][: math.ceil(most * math.sqrt(weight))]
            for members, weight, is_bounded in zip(self._members, self._weights, self._is_bounded, strict=True)
        ]

    def _greedily(self, finalists: list[Numbers], chances: Vector, bests: Draws, size: int) -> dict[int, float]:
        """Rows by their expected improvements, taken a few at a time. An entry is one finalist of one goal."""
        goals = np.arange(len(finalists)).repeat([len(each) for each in finalists])
        rows, places = np.unique(np.concatenate(finalists), return_inverse=True)
        worth = self._weights[goals] * chances[self._is_bounded[goals], rows[places]]
        times, size = self._draws(rows), min(size, len(rows))
        entry_times = times[places]
        is_taken = np.zeros(len(rows), dtype=np.bool_)
        found: dict[int, float] = {}
        while len(found) < size:
            leads = bests[goals] - entry_times
            gains = np.bincount(places, worth * (leads + np.sqrt(leads * leads + SMOOTHING**2)).mean(axis=1) / 2)
            gains[is_taken] = -1
            taken = np.argsort(-gains, kind="stable")[: min(math.ceil(size / STEPS), size - len(found))]
            is_taken[taken] = True
            found.update(zip(rows[taken].tolist(), gains[taken].tolist(), strict=True))
            bests = self._lowered(bests, rows[taken], times[taken])
        return found

    def _in_batches(self, leaders: list[int], hopes: Vector) -> list[int]:
        """As many rows as there are leaders: the first of those, each with some open rows of its batch.

        Such rows cost next to nothing.
        """
        rows = np.flatnonzero(self._is_open)
        rows = rows[np.lexsort((hopes[rows], self._batches[rows]))]
        batches, own = self._batches[rows], self._batches[leaders]
        starts, stops = (np.searchsorted(batches, own, side=side).tolist() for side in ("left", "right"))
        taken: dict[int, None] = {}
        for leader, start, stop in zip(leaders, starts, stops, strict=True):
            if leader not in taken and len(taken) < len(leaders):
                others = (row for row in rows[start:stop].tolist() if row not in taken and row != leader)
                taken |= dict.fromkeys([leader, *islice(others, BATCH_SIZE - 1)])
        return list(taken)[: len(leaders)]

    def _draws(self, rows: Numbers) -> Draws:
        return self._correction.draws(rows) + self._priors[rows, None].astype(np.float32)

    def _lowered(self, bests: Draws, rows: Numbers, times: Draws) -> Draws:
        """Each goal's best, draw by draw, as if those rows had been timed. Near copies of them then gain little."""
        own = np.where(self._members[:, rows, None], times, np.float32(math.inf))
        return np.asarray(np.minimum(bests, own.min(axis=1, initial=math.inf)))


def _leading(space: Space, choices: Numbers, count: int) -> Numbers:
    """The choices whose priors are nearest the best of their own group, and of the goal that suits them best."""
    if len(choices) <= count:
        return choices
    priors, groups = np.log(space.prior_ns[choices]), space.groups[choices]
    members = np.array([goal.groups for goal in space.goals])
    of_group = np.full(members.shape[1], priors.max())
    np.minimum.at(of_group, groups, priors)
    of_goal = np.where(members, of_group, priors.max()).min(axis=1)
    of_goal += DOUBT / 2 * np.log([goal.weight for goal in space.goals])
    easiest = np.where(members, of_goal[:, None], -math.inf).max(axis=0)
    return choices[np.argpartition(priors - ((of_group + easiest) / 2).take(groups), count)[:count]]


def _are_among(choices: Numbers, ascending: Numbers) -> Mask:
    return np.asarray(ascending.take(np.searchsorted(ascending, choices), mode="clip") == choices)


def _chances(labels: Labels, successes: Numbers, failures: Numbers) -> Vector:
    """For each row, from those with its label. Failures come in droves, so the share of successes is squared."""
    good, bad = (np.bincount(labels[rows], minlength=labels.max() + 1) for rows in (successes, failures))
    return np.asarray(((1 + good) / (1 + good + bad))[labels] ** 2)
