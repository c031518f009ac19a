"""How the launchers judge a result. Both are printed from these figures, so they agree."""

from dataclasses import dataclass
from typing import NamedTuple, Self

from cost_models.numerics.moments import Moments, packing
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


PCC_FLOOR, EXACT_PCC_FLOOR = 0.99, 0.9999  # those of the log's format, unless rounding is predicted to miss them
PCC_MARGIN = 3  # a right program loses up to this many times the correlation that is predicted


def pcc_floor(predicted: Moments) -> float:
    return min(PCC_FLOOR, round(1 - PCC_MARGIN * (1 - predicted.pcc), 3))


def exact_products(data_format: DataFormat) -> int:
    """How many products of 1 or -1 a sum may have on average, if that format is never to round it.

    bfp4 counts to 7, and bfp8 to 127: ten times the spread of a sum of 144.
    """
    return 1 if data_format is DataFormat.BFP4 else 144


@dataclass(frozen=True, kw_only=True)
class SelfCheck:
    """Random sums are small multiples of `unit`, which no K block and no format of partial sums rounds.

    So whatever a plan's error on real tensors, only the output's own rounding is allowed for, and one wrong product is
    out of tolerance.
    """

    pcc_floor: float
    is_exact: bool  # the reference fill's checksum must be met
    judges_reference: bool  # the reference fill's sums reach 76, which bfp4 rounds, by more the more K blocks there are
    products_per_sum: int  # on average; each is one unit, up or down
    padding: float  # of the inputs' tiles
    unit: float = 0.25  # small enough that ReLU, GELU and SiLU differ on many sums
    absolute_tolerance: float = 0.08  # for the SFPU's approximations
    relative_tolerance: float = 2**-7  # the last bit of bf16
    pool_size: int = 256  # distinct rows of A, and columns of B
    least_correlated: int = 256  # the correlation of fewer elements is mostly chance

    @classmethod
    def of(cls, workload: Workload) -> Self:
        out = workload.out_dtype
        is_exact = out is DataFormat.FP32 and workload.activation in (Activation.NONE, Activation.RELU)
        return cls(
            pcc_floor=EXACT_PCC_FLOOR if is_exact else pcc_floor(packing(out, fp32_acc=workload.fp32_acc)),
            is_exact=is_exact,
            judges_reference=out is not DataFormat.BFP4,
            products_per_sum=exact_products(out),
            # Padding of 1 shows up a kernel that sums it, but would coarsen a block-float output's last lines.
            padding=0.0 if out.is_block_float else 1.0,
        )
