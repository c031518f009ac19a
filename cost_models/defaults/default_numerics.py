"""The numerics that ttnn.matmul runs with when it is given no compute kernel config."""

from cost_models.problem.workload import Workload
from cost_models.vocabulary import ChipName, DataFormat, Fidelity


def default_numerics(workload: Workload, chip: ChipName, *, is_prompted: bool) -> dict[str, object]:
    """The numerics that ttnn chooses for the workload's formats.

    A call `is_prompted` if it has a program config or a core_grid.
    """
    inputs = (workload.a_dtype, workload.b_dtype)
    sums_in_fp32 = workload.out_dtype is DataFormat.FP32
    if all(each is DataFormat.FP32 for each in inputs):
        fidelity = Fidelity.HIFI3 if chip is ChipName.WORMHOLE else Fidelity.HIFI4
    elif is_prompted or all(each.is_block_float for each in inputs):
        fidelity = Fidelity.LOFI
    else:
        fidelity = Fidelity.HIFI2
    return {"fidelity": fidelity, "fp32_acc": sums_in_fp32, "packer_l1_acc": not sums_in_fp32, "math_approx": False}
