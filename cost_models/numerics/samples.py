"""The error on a user's own tensors, whose outliers a formula for normal numbers cannot know."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from cost_models.errors import InputError
from cost_models.families.common.case import Case
from cost_models.numerics.arithmetic import Arithmetic, arithmetic_of
from cost_models.numerics.emulator import emulate
from cost_models.numerics.rounding import LINE, Values
from cost_models.problem.workload import Workload
from cost_models.vocabulary import TILE_SIDE

MAX_SAMPLE_K = 2**17
EMULATED_PRODUCTS = 2**24  # about a quarter of a second for each phase of the fidelity
MAX_PATCHES = 64


class Accuracy(NamedTuple):
    error: float  # the norm of the error over that of the exact product
    pcc: float

    @classmethod
    def of(cls, result: Values, exact: Values) -> Self:
        pcc = np.corrcoef(result.ravel(), exact.ravel())[0, 1] if np.ptp(result) and np.ptp(exact) else 0.0
        return cls(float(np.linalg.norm(result - exact) / np.linalg.norm(exact)), float(pcc))


@dataclass(frozen=True, eq=False)
class Samples:
    """The inputs of some 16 x 16 patches of the output, which lie far apart so as to meet many rows and columns."""

    a: Values  # patch, row, k
    b: Values  # patch, k, column
    notes: tuple[str, ...] = ()  # what was assumed, and what was left out
    _known: dict[Arithmetic, Accuracy] = field(default_factory=dict, init=False, repr=False)


def patch_count(workload: Workload) -> int:
    if workload.k > MAX_SAMPLE_K:
        raise InputError(f"K is {workload.k:,}, and samples are emulated up to {MAX_SAMPLE_K:,}; leave them out")
    return min(max(EMULATED_PRODUCTS // (LINE * LINE * workload.k), 1), MAX_PATCHES)


def strips(vectors: int, patches: int, random: np.random.Generator) -> NDArray[np.intp]:
    """For each patch, 16 neighbours among A's rows or B's columns: those that would share a block float's exponent.

    A last strip that is short repeats its own, which leaves that exponent as it is.
    """
    starts = random.permutation(np.linspace(0, -(-vectors // LINE), patches, endpoint=False).astype(np.intp)) * LINE
    return np.asarray(starts[:, None] + np.arange(LINE) % np.minimum(vectors - starts, LINE)[:, None])


def padded(vectors: NDArray[Any]) -> Values:
    """The vectors with zeros to the end of K's last tile. K is the last axis."""
    return np.pad(vectors.astype(np.float64), ((0, 0), (0, 0), (0, -vectors.shape[-1] % TILE_SIDE)))


def emulated_accuracy(case: Case, samples: Samples) -> Accuracy:
    """The emulated accuracy of a single plan, before any activation. A bias is taken to be as large as one product."""
    arithmetic = arithmetic_of(case)
    if arithmetic not in samples._known:
        a, b = samples.a, samples.b
        bias = np.random.default_rng(0).standard_normal(b[:, :1].shape) * a.std() * b.std() * arithmetic.has_bias
        samples._known[arithmetic] = Accuracy.of(emulate(arithmetic, a, b, bias), a @ b + bias)
    return samples._known[arithmetic]
