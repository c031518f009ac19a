"""The error of a plan on standard-normal inputs, in closed form. docs/reference/rounding.md explains it.

A rounding scales a sum and adds noise in proportion to it, so a loop of roundings is a geometric series.
"""

import math
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np

from cost_models.families.common.case import Case
from cost_models.numerics.arithmetic import Arithmetic, arithmetic_of, blocking_columns, unblocked_arithmetic
from cost_models.numerics.moments import EXACT, Moments, operand_error, packing, phase_products, unpacking_fp32
from cost_models.numerics.rounding import BITS, TF32_BITS, Values
from cost_models.plans.arrays import Floats
from cost_models.plans.distinct import per_distinct
from cost_models.vocabulary import TILE_SIDE, DataFormat

# Derived, for mantissas spread evenly over an octave. A step is the value of bf16's last bit.
_STEP = 2.0 ** (1 - BITS[DataFormat.BF16])
_TIES = 2.0 ** (BITS[DataFormat.BF16] - TF32_BITS)  # the share of sums in a 16-bit DST that lie halfway
ROUNDING_NOISE = _STEP**2 / 12 * 3 / (8 * math.log(2))
TIE_GAIN = _TIES * _STEP / 2 / (2 * math.log(2))

# Fitted by experiments/numerical_error.py. What a phase adds may be too small to move a large sum. Half of it is
# lost, and it causes half as many ties, when its mean square is this share of that of the sum's step.
HALF_LOST, HALF_TIED = 0.025, 0.16

_ADDS_PER_TILE = 2  # the matrix unit takes 16 of K at a time


def predicted_error(case: Case) -> Floats:
    """The norm of the error over that of the exact product, before any activation."""
    return error_and_pcc(case)[0]


def predicted_pcc(case: Case) -> Floats:
    """The correlation with the exact product. It does not see an error of scale."""
    return error_and_pcc(case)[1]


def error_sources(case: Case) -> dict[str, float]:
    """The error that each rounding of a single plan makes, largest first. They do not add up: some cancel."""
    return sources_of(arithmetic_of(case))


def error_and_pcc(case: Case) -> tuple[Floats, Floats]:
    """The predicted error and PCC, for the price of one."""
    common = unblocked_arithmetic(case)
    of_blocking = partial(_figures_of_blocking, common._replace(k_tiles=0, k_block=0))
    figures: tuple[Floats, Floats] = per_distinct(of_blocking, common.k_tiles, *blocking_columns(case))
    return figures


@lru_cache(maxsize=2**14)
def _figures_of_blocking(common: Arithmetic, k_tiles: int, *blocking: int) -> tuple[float, float]:
    """A search meets the same few K blocks in batch after batch."""
    moments = moments_of(common._replace(k_tiles=k_tiles).blocked(*blocking))
    return moments.error, moments.pcc


@lru_cache(maxsize=2**14)
def moments_of(arithmetic: Arithmetic) -> Moments:
    products = phase_products(arithmetic.a, arithmetic.b, arithmetic.fidelity, fp32_acc=arithmetic.fp32_acc)
    return _Summing(arithmetic, products).whole().times(storing(arithmetic))


def sources_of(arithmetic: Arithmetic) -> dict[str, float]:
    a, b = arithmetic.a, arithmetic.b
    unturned = a._replace(is_repacked=False)
    products = phase_products(a, b, arithmetic.fidelity, fp32_acc=arithmetic.fp32_acc, as_stored=True)
    own = products.copy()  # with the sum of the phases in the place of the exact product
    own[0, 1:] = products[1:, 1:].sum(axis=0)
    own /= own[0, 1:].sum()
    sources = {
        "A's format": operand_error(unturned),
        "transposing A": operand_error(a, against=unturned),
        "B's format": operand_error(b),
        "fidelity": Moments(products[0, 1:].sum(), products[1:, 1:].sum()).error,
        "sums in DST": _Summing(arithmetic, own, rounds_partials=False).whole().error,
        "partial sums": _Summing(arithmetic, own, rounds_dst=False).whole().error,
        "the output's format": storing(arithmetic).error,
    }
    return {name: float(error) for name, error in sorted(sources.items(), key=lambda item: -item[1]) if error > 1e-6}


def summing_exact_products(arithmetic: Arithmetic) -> Moments:
    """What the sums alone lose, for inputs so coarse that every format holds them and one phase multiplies them."""
    return _Summing(arithmetic, np.ones((2, 2))).whole()


def storing(arithmetic: Arithmetic) -> Moments:
    """What becomes of the finished sums on their way to the output."""
    spread, factors = math.sqrt(arithmetic.k_tiles * TILE_SIDE), EXACT
    for data_format in arithmetic.stores if arithmetic.has_bias else dict.fromkeys(arithmetic.stores):
        factors = factors.times(packing(data_format, fp32_acc=arithmetic.fp32_acc, spread=spread))
    if DataFormat.FP32 in arithmetic.stores[:-1]:
        factors = factors.times(unpacking_fp32())
    return factors.times(Moments(1, 1 + ROUNDING_NOISE)) if arithmetic.has_bias and not arithmetic.fp32_acc else factors


@dataclass(frozen=True)
class _Summing:
    """Sums are counted in tiles of K: the exact sum over one has a mean square of 1."""

    arithmetic: Arithmetic
    products: Values
    rounds_dst: bool = True
    rounds_partials: bool = True

    def whole(self) -> Moments:
        arithmetic = self.arithmetic
        sums = self._on_one_core()
        if arithmetic.k_splits > 1:
            sums = self._added_in_l1(sums, arithmetic.k_splits)
        return Moments(*(moment / (arithmetic.core_k_tiles * arithmetic.k_splits) for moment in sums))

    def _on_one_core(self) -> Moments:
        arithmetic, tiles = self.arithmetic, self.arithmetic.core_k_tiles
        blocks = -(-tiles // arithmetic.k_block)
        reload = unpacking_fp32() if arithmetic.cuts_reloads and self.rounds_partials else EXACT
        if blocks == 1 or not arithmetic.packer_adds:
            factors, addend = self._in_dst(tiles / blocks, held=tiles / 2)
            return addend.times(self._packing().times(reload).times(factors).repeated(blocks)[1])
        full = arithmetic.k_block
        last = tiles - (blocks - 1) * full
        sums = self._added_in_l1(self._in_dst(full, held=full / 2)[1], blocks - 1)
        if not arithmetic.reloads_last:
            return sums.plus(self._in_dst(last, held=last / 2)[1].times(self._packing())).times(self._adding())
        factors, addend = self._in_dst(last, held=tiles - last / 2)
        return sums.times(reload).times(factors).plus(addend)

    def _in_dst(self, tiles: float, *, held: float) -> tuple[Moments, Moments]:
        """The factors on what DST held before, and the sum of `tiles` more. It holds about `held` meanwhile."""
        sizes = np.diag(self.products)[1:]
        kept, roundings = np.ones(len(sizes)), 0.0
        if self.rounds_dst and not self.arithmetic.fp32_acc:
            in_steps = sizes / (_ADDS_PER_TILE * held * _STEP**2)
            kept[1:] = (in_steps / (in_steps + HALF_LOST))[1:]
            roundings = float((in_steps / (in_steps + HALF_TIED)).sum())
        power = kept @ self.products[1:, 1:] @ kept + (kept * (1 - kept)) @ sizes
        addend = Moments(float(kept @ self.products[0, 1:]) / _ADDS_PER_TILE, float(power) / _ADDS_PER_TILE)
        gain = 1 + roundings * TIE_GAIN
        rounding = Moments(gain, gain**2 + roundings * ROUNDING_NOISE)
        factors, series = rounding.repeated(_ADDS_PER_TILE * tiles)
        return factors, addend.times(rounding).times(series)

    def _added_in_l1(self, part: Moments, parts: int) -> Moments:
        rounding, part = self._adding(), part.times(self._packing())
        factors, series = rounding.repeated(parts - 1)
        return part.times(factors).plus(part.times(rounding).times(series))

    def _adding(self) -> Moments:
        is_rounded = self.rounds_partials and self.arithmetic.partials is not DataFormat.FP32
        return Moments(1, 1 + ROUNDING_NOISE) if is_rounded else EXACT

    def _packing(self) -> Moments:
        return packing(self.arithmetic.partials, fp32_acc=self.arithmetic.fp32_acc) if self.rounds_partials else EXACT
