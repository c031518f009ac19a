"""A device that rounds as the hardware does, and on request computes wrongly."""

import numpy as np

from cost_models.numerics.emulator import emulate

FAULTS = ("last K tile left out", "a tile not written", "two tiles swapped")


def computed(arithmetic, a, b, bias, activation, fault=None):
    """activation(A @ B + bias) for two matrices of any size, which are padded with zeros."""
    (m, k), n = a.shape, b.shape[1]
    a, b = np.pad(a, ((0, -m % 16), (0, -k % 32))), np.pad(b, ((0, -k % 32), (0, -n % 16)))
    if fault == "last K tile left out":
        a[:, -32:] = 0
    out = emulate(arithmetic, a.astype(float), b.astype(float), np.pad(bias, (0, -n % 16)), activation)[:m, :n]
    if fault == "a tile not written":
        out[:32, :32] = 0
    if fault == "two tiles swapped":
        out[:, :64] = np.roll(out[:, :64], 32, axis=1)
    return out
