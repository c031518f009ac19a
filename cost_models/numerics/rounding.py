"""How the host, the unpacker and the packer round. Values are float64, which holds every result exactly.

Sources: tt-isa-documentation, `WormholeB0/TensixTile/TensixCoprocessor/` (SrcASrcB.md, Packers/FormatConversion.md);
tt-metal's `blockfloat_common.cpp` and `data_format.cpp`. Blackhole rounds in the same way.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from cost_models.vocabulary import DataFormat, Fidelity

Values: TypeAlias = NDArray[np.float64]
Rounder: TypeAlias = Callable[[Values], Values]  # to whole numbers

LINE = 16  # neighbours in a row of a block-float tensor that share one exponent
BITS = {DataFormat.FP32: 24, DataFormat.BF16: 8, DataFormat.BFP8: 7, DataFormat.BFP4: 3}  # with the leading one
TF32_BITS = 11  # what the matrix unit's source registers hold
A_SLICES, B_SLICES = (7, 4), (5, 5)  # the high and the low bits that the multipliers take of each operand
_PHASES = ((0, 0), (0, 1), (1, 0), (1, 1))  # which slice of A meets which of B
_LEAST_POWER = 2.0**-126  # stands for the exponent of zero


def phases(fidelity: Fidelity) -> tuple[tuple[int, int], ...]:
    """Each step up in fidelity is one more pass over the tiles."""
    return _PHASES[: list(Fidelity).index(fidelity) + 1]


def ties_away(values: Values) -> Values:
    """Ties go away from zero, so a value that is rounded again and again grows."""
    return np.trunc(values + np.copysign(0.5, values))


def power(values: Values) -> Values:
    """The largest power of two in each magnitude."""
    exponent_bits = np.ascontiguousarray(values).view(np.int64) & (0x7FF << 52)
    return np.maximum(exponent_bits.view(np.float64), _LEAST_POWER)


def to_bits(values: Values, bits: int, rounder: Rounder) -> Values:
    step = power(values) * 2.0 ** (1 - bits)
    return rounder(values / step) * step


def _to_lines(values: Values, bits: int, rounder: Rounder) -> Values:
    """Each line is counted in steps that suit its largest element, which cannot be rounded up to the next power."""
    lines = values.reshape(-1, LINE)
    step, most = power(np.abs(lines).max(axis=1, keepdims=True)) * 2.0 ** (1 - bits), 2**bits - 1
    return np.reshape(rounder(lines / step).clip(-most, most) * step, values.shape)


def converted(values: Values, data_format: DataFormat) -> Values:
    """The values as ttnn converts a tensor on the host: to the nearest, and ties to even."""
    return (_to_lines if data_format.is_block_float else to_bits)(values, BITS[data_format], np.rint)


def packed(values: Values, data_format: DataFormat) -> Values:
    """The values as the packer writes DST to L1. A block float is rounded twice, and bfp4 is then cut from bfp8."""
    if not data_format.is_block_float:
        return to_bits(values, BITS[data_format], ties_away)
    bits = BITS[DataFormat.BFP8]
    return _to_lines(_to_lines(to_bits(values, bits, ties_away), bits, ties_away), BITS[data_format], np.trunc)


def unpacked(values: Values, *, fp32_acc: bool) -> Values:
    """The values as the unpacker fills a source register. Only fp32 loses bits."""
    return to_bits(values, TF32_BITS if fp32_acc else BITS[DataFormat.BF16], np.trunc)


def sliced(values: Values, slices: tuple[int, int]) -> tuple[Values, Values]:
    high = to_bits(values, slices[0], np.trunc)
    return high, to_bits(values, sum(slices), np.trunc) - high
