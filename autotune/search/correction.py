"""Bayesian linear regression of the prior's error, log(time / prior), on the features of some choices."""

import numpy as np
from numpy.typing import NDArray

from autotune.search.space import Features, Numbers, Vector

Draws = NDArray[np.float32]  # a row for each choice, and a column for each draw

LEVEL_DEVIATION = 0.3  # of an error that all choices share


class Correction:
    """Draws of the error that are as likely as the observations make them. Choices are named by their rows.

    Each draw is made once, before any observation, and then moved to agree with the observations (Matheron's rule).
    So the same observations always give the same draws, and the work grows with the trials and not with the features.
    """

    def __init__(self, features: Features, draws: int, seed: int) -> None:
        count = len(features.trends)
        columns = [np.unique(each.labels, return_inverse=True)[1] for each in features.effects]
        columns.append(np.zeros(count, dtype=np.intp))
        sizes = [int(column.max()) + 1 for column in columns]
        self._deviations = np.array([*(each.deviation for each in features.effects), LEVEL_DEVIATION], np.float32)
        self._labels = np.array(columns) + np.cumsum([0, *sizes[:-1]])[:, None]  # each is the number of one weight
        self._trends = features.trends.astype(np.float32)
        self._own_deviation = features.own_deviation
        self._variances = np.repeat(self._deviations**2, sizes)[:, None]
        random = np.random.default_rng(seed)

        def normal(rows: int) -> Draws:
            """Normal draws, in mirrored pairs so that their mean is exact."""
            half = random.standard_normal((rows, draws // 2), dtype=np.float32)
            return np.hstack([half, -half])

        self._first_weights = normal(sum(sizes)) * np.sqrt(self._variances)
        self._first_slopes, self._own = normal(self._trends.shape[1]), normal(count) * np.float32(self._own_deviation)
        self._weights, self._slopes, self._level = self._first_weights, self._first_slopes, 0.0

    def learn(self, rows: Numbers, errors: Vector) -> None:
        """Forget earlier observations, and take these. What all of them share says nothing of which choice is best."""
        self._weights, self._slopes = self._first_weights, self._first_slopes
        self._level = float(errors.mean()) if len(rows) else 0.0
        labels, trends = self._labels[:, rows], self._trends[rows]
        used, places = np.unique(labels, return_inverse=True)
        design = np.zeros((len(rows), len(used)), dtype=np.float32)
        design[np.arange(len(rows)), places.reshape(labels.shape)] = 1
        scaled = design.T * self._variances[used]
        covariance = design @ scaled + trends @ trends.T + self._own_deviation**2 * np.eye(len(rows))
        pulls = np.linalg.solve(covariance, errors[:, None] - self.draws(rows)).astype(np.float32)
        self._weights = self._first_weights.copy()
        self._weights[used] += scaled @ pulls
        self._slopes = self._first_slopes + trends.T @ pulls

    def outlook(self) -> tuple[Vector, Vector]:
        """The mean correction of every choice, and about how far its draws would spread."""
        weights = self._weights[:-1]  # the last is the level, which moves all choices together
        mean = self._weights.mean(axis=1).take(self._labels).sum(axis=0) + self._trends @ self._slopes.mean(axis=1)
        return self._level + mean, np.sqrt(weights.var(axis=1).take(self._labels[:-1]).sum(axis=0))

    def draws(self, rows: Numbers) -> Draws:
        errors: Draws = self._own[rows] + self._trends[rows] @ self._slopes + np.float32(self._level)
        for labels in self._labels[:, rows]:
            errors += self._weights.take(labels, axis=0)
        return errors
