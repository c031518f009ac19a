"""How the launchers judge a result. Both are printed from these figures, so they agree."""

from dataclasses import dataclass
from typing import NamedTuple, Self

from cost_models.problem.workload import Workload
from cost_models.vocabulary import Activation, DataFormat


class Formula(NamedTuple):
    """A function of x."""

    c: str
    numpy: str


# numpy has no erf. The usual form with tanh is within 0.0005 of it.
_GELU = Formula("x * (1 + erf(x / sqrt(2))) / 2", "x * (1 + np.tanh(0.7978846 * x * (1 + 0.044715 * x * x))) / 2")
FORMULAS = {
    Activation.NONE: Formula("x", "x"),
    Activation.RELU: Formula("x > 0 ? x : 0", "np.maximum(x, 0)"),
    Activation.GELU: _GELU,
    Activation.GELU_APPROX: _GELU,
    Activation.SILU: Formula("x * (1 + tanh(x / 2)) / 2", "x * (1 + np.tanh(x / 2)) / 2"),
}


@dataclass(frozen=True, kw_only=True)
class Check:
    """Random sums are small multiples of `unit`, which no format rounds: one wrong product is out of tolerance."""

    pcc_floor: float
    is_exact: bool  # the reference fill's checksum must be met
    products_per_sum: int  # on average; each is one unit, up or down
    padding: float  # of the inputs' tiles
    unit: float = 0.25  # small enough that ReLU, GELU and SiLU differ on many sums
    absolute_tolerance: float = 0.08  # for the SFPU's approximations
    relative_tolerance: float = 2**-7  # the last bit of bf16
    pool_size: int = 256  # distinct rows of A, and columns of B

    @classmethod
    def of(cls, workload: Workload) -> Self:
        # Padding that is not zero shows up a kernel that sums it, but would coarsen a block-float output's last lines.
        padding = 0.0 if workload.out_dtype.is_block_float else 1.0
        if workload.out_dtype is DataFormat.BFP4:
            # Three bits count to 7, and rounding the reference fill's sums to them costs about 0.01 of correlation.
            return cls(pcc_floor=0.97, is_exact=False, products_per_sum=1, padding=padding)
        is_exact = workload.out_dtype is DataFormat.FP32 and workload.activation in (Activation.NONE, Activation.RELU)
        # bfp8 counts to 127: ten times the spread of a sum of 144.
        return cls(pcc_floor=0.9999 if is_exact else 0.99, is_exact=is_exact, products_per_sum=144, padding=padding)
