"""Column types. A column is a scalar or an array, and the columns of one case broadcast together."""

import math
from collections.abc import Iterable
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Ints: TypeAlias = NDArray[np.int64] | int
Floats: TypeAlias = NDArray[np.float64] | float
Bools: TypeAlias = NDArray[np.bool_] | bool
Figure: TypeAlias = Any  # a number or a word for a single plan, and a column of them for several
Amount = TypeVar("Amount", Ints, Floats)


class Divergence(Exception):
    """Rows of a table need different branches of the code. The caller splits them by `column`, and scores each part."""

    def __init__(self, column: NDArray[Any]) -> None:
        super().__init__("the rows of one case differ in a value that the code branches on")
        self.column = column


def uniform(column: Figure) -> Figure:
    """The one value that all rows have, for code that must branch on it. Raises Divergence if they differ."""
    if not isinstance(column, np.ndarray):
        return column
    if (column != column.flat[0]).any():
        raise Divergence(column)
    return column.item(0)


def scalar_if_uniform(column: Ints) -> Ints:
    """A scalar if the whole batch agrees, which keeps all that depends on it cheap."""
    return int(column.flat[0]) if isinstance(column, np.ndarray) and (column == column.flat[0]).all() else column


def select(condition: Bools, if_true: Amount, if_false: Amount) -> Amount:
    """`np.where` that leaves scalars as they are, and is then as cheap as an `if`."""
    if isinstance(condition, np.ndarray):
        return np.where(condition, if_true, if_false)
    return if_true if condition else if_false


def negated(mask: Bools) -> Bools:
    return ~mask if isinstance(mask, np.ndarray) else not mask


def least(first: Ints, second: Ints) -> Figure:
    return select(first < second, first, second)


def greatest(first: Ints, second: Ints) -> Figure:
    return select(first > second, first, second)


def common_divisor(first: Figure, second: Figure) -> Figure:
    is_column = isinstance(first, np.ndarray) or isinstance(second, np.ndarray)
    return np.gcd(first, second) if is_column else math.gcd(first, second)


def occurs(amount: Bools | Floats | Ints) -> bool:
    """Whether any plan has it. This is several times quicker than `np.any`."""
    return bool(np.count_nonzero(amount) if isinstance(amount, np.ndarray) else amount)


def ceil_div(amount: Figure, size: Figure) -> Figure:
    """How many pieces of `size` cover `amount`."""
    return (amount + (size - 1)) // size


def unboxed(figure: Figure) -> Figure:
    """A column as it is, and one of numpy's scalars as Python's own."""
    return figure.item() if isinstance(figure, np.generic | np.ndarray) and not figure.ndim else figure


def word_at(words: tuple[str, ...], index: Figure) -> Figure:
    """The word at each index."""
    return np.array(words, dtype=object)[index]


def name_of_largest(named: Iterable[tuple[str, Floats]]) -> Figure:
    """Row by row, the name of the largest figure: the first of equals."""
    names, figures = zip(*named, strict=True)
    return word_at(names, np.argmax(np.broadcast_arrays(*figures), axis=0))
