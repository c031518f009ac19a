"""A matmul computed as a Tensix core computes it. For ttnn's 2D matmul it gives the bits of Tenstorrent's ttsim.

The matrix unit adds 16 products at a time to DST, as two groups of 8 (tt-isa-documentation, MVMUL.md; ttsim).
"""

from collections.abc import Callable

import numpy as np

from cost_models.numerics.arithmetic import Arithmetic
from cost_models.numerics.rounding import (
    A_SLICES,
    B_SLICES,
    BITS,
    TF32_BITS,
    Values,
    converted,
    packed,
    phases,
    power,
    sliced,
    ties_away,
    to_bits,
    unpacked,
)
from cost_models.vocabulary import TILE_SIDE, DataFormat

GROUP = 8
PRODUCT_BITS = A_SLICES[0] + B_SLICES[0] - 1  # that a group keeps, from the exponent of its largest product down


def emulate(
    arithmetic: Arithmetic,
    a: Values,
    b: Values,
    bias: Values | float = 0.0,
    activation: Callable[[Values], Values] | None = None,
) -> Values:
    """activation(A[..., m, k] @ B[..., k, n] + bias), for `m` and `n` in sixteens and `k` in whole tiles."""
    a = unpacked(arithmetic.a.rounded(a), fp32_acc=arithmetic.fp32_acc)
    b = unpacked(arithmetic.b.rounded(b), fp32_acc=arithmetic.fp32_acc)
    parts = [_summed(arithmetic, *part) for part in _cut(a, b, arithmetic.core_k_tiles)]
    sums = parts[0] if len(parts) == 1 else _added_in_l1(parts, arithmetic.partials)
    *earlier, last = arithmetic.stores
    for data_format in earlier:
        sums = unpacked(packed(sums, data_format), fp32_acc=arithmetic.fp32_acc)
    if arithmetic.has_bias:
        sums = to_bits(sums + bias, _dst_bits(arithmetic), ties_away)
    return packed(to_bits(activation(sums), _dst_bits(arithmetic), ties_away) if activation else sums, last)


def _cut(a: Values, b: Values, k_tiles: int) -> list[tuple[Values, Values]]:
    width = k_tiles * TILE_SIDE
    return [(a[..., at : at + width], b[..., at : at + width, :]) for at in range(0, b.shape[-2], width)]


def _summed(arithmetic: Arithmetic, a: Values, b: Values) -> Values:
    """One core's sums over its K blocks."""
    blocks = _cut(a, b, arithmetic.k_block)
    sums = np.zeros((*np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1]))
    added = len(blocks) - arithmetic.reloads_last if arithmetic.packer_adds else 0
    if added:
        sums = _added_in_l1([_in_dst(arithmetic, sums, *block) for block in blocks[:added]], arithmetic.partials)
    for block in blocks[added:]:
        sums = packed(sums, arithmetic.partials)
        sums = _in_dst(arithmetic, unpacked(sums, fp32_acc=True) if arithmetic.cuts_reloads else sums, *block)
    return sums


def _added_in_l1(parts: list[Values], data_format: DataFormat) -> Values:
    """The packer's adder is the one that rounds ties to even."""
    sums = packed(parts[0], data_format)
    for part in parts[1:]:
        sums = converted(sums + packed(part, data_format), data_format)
    return sums


def _in_dst(arithmetic: Arithmetic, dst: Values, a: Values, b: Values) -> Values:
    """K comes first in these arrays, so that a tile's products are [32, ..., m, n]."""
    a, b = np.moveaxis(a, -1, 0)[..., None], np.moveaxis(b, -2, 0)[..., None, :]
    a_slices = sliced(a, A_SLICES)
    b_slices = sliced(b, B_SLICES)
    a_powers = power(a)
    b_powers = power(b)
    grouped = (TILE_SIDE // GROUP, GROUP, *dst.shape)
    for at in range(0, len(a), TILE_SIDE):
        tile = slice(at, at + TILE_SIDE)
        largest = (a_powers[tile] * b_powers[tile]).reshape(grouped).max(axis=1)
        for of_a, of_b in phases(arithmetic.fidelity):
            lead = largest * 2.0 ** -(of_a * A_SLICES[0] + of_b * B_SLICES[0])
            step = lead * 2.0 ** (1 - PRODUCT_BITS)
            products = (a_slices[of_a][tile] * b_slices[of_b][tile]).reshape(grouped)
            groups = ties_away(products / step[:, None]).sum(axis=1) * step
            for half in (slice(0, 2), slice(2, 4)):
                dst = _accumulated(arithmetic, dst, groups[half], lead[half])
    return dst


def _accumulated(arithmetic: Arithmetic, dst: Values, groups: Values, leads: Values) -> Values:
    """A 16-bit DST is added to at 11 bits, and then rounded to 8: one sum in eight is a tie, and goes outwards."""
    adder_bits = BITS[DataFormat.FP32] if arithmetic.fp32_acc else TF32_BITS
    step = np.maximum(leads.max(axis=0), power(dst)) * 2.0 ** (1 - adder_bits)
    steps = np.floor(groups / step + 0.5).sum(axis=0) + ties_away(dst / step)
    return to_bits(steps * step, _dst_bits(arithmetic), ties_away)


def _dst_bits(arithmetic: Arithmetic) -> int:
    return BITS[DataFormat.FP32 if arithmetic.fp32_acc else DataFormat.BF16]
