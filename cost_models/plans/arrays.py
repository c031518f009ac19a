"""Column types. A column is a scalar or an array, and the columns of one batch of plans broadcast together."""

from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Ints: TypeAlias = NDArray[np.int64] | int
Floats: TypeAlias = NDArray[np.float64] | float
Bools: TypeAlias = NDArray[np.bool_] | bool
Amount = TypeVar("Amount", Ints, Floats)


def select(condition: Bools, if_true: Amount, if_false: Amount) -> Amount:
    """`np.where` that leaves scalars as they are, and is then as cheap as an `if`."""
    if isinstance(condition, np.ndarray):
        return np.where(condition, if_true, if_false)
    return if_true if condition else if_false


def negated(mask: Bools) -> Bools:
    return ~mask if isinstance(mask, np.ndarray) else not mask


def least(first: Ints, second: Ints) -> Ints:
    return select(first < second, first, second)


def occurs(amount: Bools | Floats | Ints) -> bool:
    """Whether any plan has it. This is several times quicker than `np.any`."""
    return bool(np.count_nonzero(amount) if isinstance(amount, np.ndarray) else amount)


def ceil_div(amount: Any, size: Any) -> Any:
    """How many pieces of `size` cover `amount`: an int for ints, a column for columns."""
    return (amount + (size - 1)) // size
