"""What each rounding does to standard-normal numbers, worked out by applying it to a fixed draw of them."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from cost_models.numerics.arithmetic import Conversions
from cost_models.numerics.rounding import A_SLICES, B_SLICES, LINE, Values, converted, packed, phases, sliced, unpacked
from cost_models.vocabulary import DataFormat, Fidelity

DRAWN_SQUARES = 128  # of 16 x 16, which leaves about 1% of chance in an error
MAX_GROWTH = 20  # of a sum that is rounded outwards again and again: by then its steps swallow what is added


class Moments(NamedTuple):
    """The moments of a computed value, in units of the exact value's mean square.

    Those of a rounding are factors on them.
    """

    gain: float  # the mean product with the exact value
    power: float  # the mean square

    @classmethod
    def between(cls, exact: Values, computed: Values) -> "Moments":
        size = np.sum(exact * exact)
        return cls(float(np.sum(computed * exact) / size), float(np.sum(computed * computed) / size))

    @property
    def error(self) -> float:
        return math.sqrt(max(self.power - 2 * self.gain + 1, 0))

    @property
    def pcc(self) -> float:
        return min(self.gain / math.sqrt(self.power), 1.0)

    def times(self, factors: "Moments") -> "Moments":
        return Moments(self.gain * factors.gain, self.power * factors.power)

    def plus(self, independent: "Moments") -> "Moments":
        return Moments(self.gain + independent.gain, self.power + independent.power)

    def repeated(self, turns: float) -> tuple["Moments", "Moments"]:
        """The factors on the first sum and on the addend, in a loop that rounds and then adds."""
        most = MAX_GROWTH ** (1 / max(turns, 1))
        factors = min(self.gain, most), min(self.power, most**2)
        series = (turns if factor == 1 else (factor**turns - 1) / (factor - 1) for factor in factors)
        return Moments(*(factor**turns for factor in factors)), Moments(*series)


EXACT = Moments(1.0, 1.0)


@cache
def _normal() -> Values:
    return np.random.default_rng(0).standard_normal((DRAWN_SQUARES, LINE, LINE))


@cache
def packing(data_format: DataFormat, *, fp32_acc: bool, spread: float | None = None) -> Moments:
    """The moments of packing sums with that standard deviation.

    A growing sum passes through all sizes, so with none it is an octave's.
    """
    scale = spread or 2 ** np.linspace(0, 1, DRAWN_SQUARES, endpoint=False)[:, None, None]
    sums = converted(_normal() * scale, DataFormat.FP32 if fp32_acc else DataFormat.BF16)
    return Moments.between(sums, packed(sums, data_format))


@cache
def unpacking_fp32() -> Moments:
    return Moments.between(_normal(), unpacked(_normal(), fp32_acc=True))


def operand_error(operand: Conversions, *, against: Conversions | None = None) -> float:
    return Moments.between(against.rounded(_normal()) if against else _normal(), operand.rounded(_normal())).error


@cache
def phase_products(
    a: Conversions, b: Conversions, fidelity: Fidelity, *, fp32_acc: bool, as_stored: bool = False
) -> Values:
    """The mean product of every two of these: the exact product of two inputs, then what each phase makes of it.

    With `as_stored`, "exact" is the product of the operands after their formats have rounded them.
    """
    of_a, of_b = ([0, *(1 + each for each in column)] for column in zip(*phases(fidelity), strict=True))
    a_table = _slice_products(a, A_SLICES, fp32_acc, as_stored)
    b_table = _slice_products(b, B_SLICES, fp32_acc, as_stored)
    return a_table[np.ix_(of_a, of_a)] * b_table[np.ix_(of_b, of_b)]


@cache
def _slice_products(operand: Conversions, slices: tuple[int, int], fp32_acc: bool, as_stored: bool) -> Values:
    stored = operand.rounded(_normal())
    rows = np.stack([stored if as_stored else _normal(), *sliced(unpacked(stored, fp32_acc=fp32_acc), slices)])
    table: Values = np.einsum("ixyz,jxyz->ij", rows, rows)
    return table / float(table[0, 0])
