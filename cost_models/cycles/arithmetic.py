"""The few operations that the model repeats. Each takes numbers or columns."""

from typing import Any, TypeAlias

import numpy as np

from cost_models.plans.arrays import Floats

Sum: TypeAlias = Any  # `Floats` that are built up from switches and counts, for which numpy's stubs lose the width


def contending(first: Floats, second: Floats) -> Floats:
    """Two stages that overlap but queue for the same links or L1 banks: longer than either, shorter than both."""
    cycles: Floats = (first * first + second * second) ** 0.5  # np.hypot is several times slower
    return cycles


def taking_turns(first: Floats, second: Floats) -> Floats:
    """Two overlapping stages that seldom get in each other's way, so that the time lies nearer to the longer."""
    cycles: Floats = contending(first * first, second * second) ** 0.5
    return cycles


def larger(first: Sum, second: Sum) -> Sum:
    """`np.maximum` that leaves numbers as Python's own, which are quicker than numpy's."""
    is_column = isinstance(first, np.ndarray) or isinstance(second, np.ndarray)
    return np.maximum(first, second) if is_column else max(first, second)


def smaller(first: Sum, second: Sum) -> Sum:
    is_column = isinstance(first, np.ndarray) or isinstance(second, np.ndarray)
    return np.minimum(first, second) if is_column else min(first, second)


def saturating(cycles: Floats, half_at: Floats) -> Floats:
    """A share that grows from none towards all."""
    return cycles / (cycles + half_at)
