"""Inputs that every data format holds exactly, and the check of a device's product of them."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float32]

TILE_SIDE = 32
LARGEST_INPUT = 7  # three bits: exact even in bfp4, and at LoFi
INPUT_VARIANCE = LARGEST_INPUT * (LARGEST_INPUT + 1) / 3
WHOLE_CHECK_MACS = 2**33  # a larger product is checked on a sample of rows
SAMPLED_ROWS_PER_TILE = 2
LEAST_CORRELATED = 256  # the correlation of fewer elements is mostly chance


def draw(shape: list[int], seed: list[int], *, summed: int = 0, share: float | None = None) -> Array:
    """Random small integers, scaled by a power of two to about unit size: or, for an operand of which `summed`
    elements go into each output, so that the outputs are. An activation bends values of that size.

    With a `share`, that many are 1 or -1 and the rest are zeros, as in the other operand."""
    random = np.random.default_rng(seed)
    if share is None:
        values = random.integers(-LARGEST_INPUT, LARGEST_INPUT + 1, shape, dtype=np.int8)
        variance = INPUT_VARIANCE * max(summed, 1)
    else:
        values = (2 * random.integers(0, 2, shape, dtype=np.int8) - 1) * (random.random(shape, np.float32) < share)
        variance = max(summed * share**2, 1)
    return np.multiply(values, 2.0 ** -round(math.log2(variance) / 2), dtype=np.float32)


@dataclass(frozen=True)
class Reference:
    """The fp32 product on the host, at `rows` of each batch. Every tile of the output holds some of them."""

    rows: NDArray[np.intp]
    expected: Array  # batch, row, column

    def compare(self, output: Array, floor: float, tile_error: float) -> tuple[float, str | None]:
        """The correlation, and the fault if there is one. One bad tile hardly moves it, so each is checked too."""
        batches, _, columns = self.expected.shape
        got = output.reshape(batches, -1, columns)[:, self.rows].astype(np.float64)
        if not np.isfinite(got).all():
            return 0.0, "the output holds NaN or infinity"
        pcc = _correlation(got, self.expected)
        if pcc < floor:
            return pcc, f"PCC {pcc:.4f} is below {floor}"
        least_size = max(float(np.mean(self.expected**2)), 0.25)
        counts, sizes = self._tile_sums(np.ones(got.shape)), self._tile_sums(self.expected**2)
        squares = self._tile_sums((got - self.expected) ** 2)
        errors = np.sqrt(squares / np.maximum(sizes, counts * least_size))
        excess = errors / (tile_error * (1 + 2 / np.sqrt(counts)))  # a few elements may all be unlucky
        if excess.max() > 1:
            batch, row, column = worst = np.unravel_index(excess.argmax(), excess.shape)
            return pcc, f"tile ({row}, {column}) of batch {batch} is off by {errors[worst]:.0%} of the output's size"
        return pcc, None

    def _tile_sums(self, values: NDArray[Any]) -> NDArray[np.float64]:
        for axis, places in ((1, self.rows), (2, np.arange(values.shape[2]))):
            values = np.add.reduceat(values, np.unique(places // TILE_SIDE, return_index=True)[1], axis=axis)
        return values


def reference(a: Array, b: Array, bias: Array | None, matmul: dict[str, Any], seed: list[int]) -> Reference:
    """`matmul` gives `transpose_a`, `transpose_b` and `activation`."""
    a, b = (
        np.swapaxes(_batched(operand), 1, 2) if matmul[switch] else _batched(operand)
        for operand, switch in ((a, "transpose_a"), (b, "transpose_b"))
    )
    rows = np.arange(a.shape[1])
    if a.size * b.shape[2] > WHOLE_CHECK_MACS:
        starts = rows[::TILE_SIDE, None]
        offsets = np.random.default_rng(seed).integers(0, TILE_SIDE, (len(starts), SAMPLED_ROWS_PER_TILE))
        rows = np.unique(np.minimum(starts + offsets, rows[-1]))
    product = a[:, rows] @ b
    if bias is not None:
        product += bias.reshape(-1, bias.shape[-1])[0]
    return Reference(rows, activated(product, matmul["activation"]))


def _batched(operand: Array) -> Array:
    return operand.reshape(-1, *operand.shape[-2:])


def activated(values: Array, activation: str) -> Array:
    if activation == "none":
        return values
    if activation == "relu":
        return np.asarray(np.maximum(values, 0))
    gate = values / 2 if activation == "silu" else math.sqrt(2 / math.pi) * (values + 0.044715 * values**3)
    return np.asarray(values * (1 + np.tanh(gate)) / 2)  # for GELU, within 0.001 of the exact form


def _correlation(got: NDArray[np.float64], expected: Array) -> float:
    if expected.size < LEAST_CORRELATED or np.ptp(expected) == 0:  # the check of each tile decides
        return 1.0
    return float(np.corrcoef(got.ravel(), expected.ravel())[0, 1]) if np.ptp(got) else 0.0
