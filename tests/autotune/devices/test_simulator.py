"""The adapter, judged by kernels that we did not write."""

import pytest

from autotune.devices.toolchain.repairs.health import simulator_fault
from autotune.support.processes import workspace
from cost_models.vocabulary import ChipName

# ttnn's 2D matmul multicasts on both NoCs. L1-interleaved tensors add unicast between workers, and K blocks make the
# packer accumulate before its ReLU.
VENDOR_MATMUL = """
import numpy as np, ttnn
device = ttnn.open_device(device_id=0)
a, b = (np.random.default_rng(0).integers(-1, 2, shape).astype(np.float32) for shape in ((64, 96), (96, 64)))
def upload(matrix):
    tensor = ttnn.Tensor(matrix.ravel().tolist(), matrix.shape, ttnn.bfloat16, ttnn.ROW_MAJOR_LAYOUT)
    return tensor.to(ttnn.TILE_LAYOUT).to(device, ttnn.L1_MEMORY_CONFIG)
config = ttnn.MatmulMultiCoreReuseMultiCastProgramConfig(
    compute_with_storage_grid_size=(2, 2), in0_block_w=1, out_subblock_h=1, out_subblock_w=1,
    per_core_M=1, per_core_N=1, transpose_mcast=False, fused_activation=ttnn.UnaryWithParam(ttnn.UnaryOpType.RELU))
numerics = ttnn.WormholeComputeKernelConfig(math_fidelity=ttnn.MathFidelity.HiFi2, packer_l1_acc=True)
out = ttnn.matmul(upload(a), upload(b), program_config=config, compute_kernel_config=numerics)
print("error", np.abs(np.array(out.cpu().to(ttnn.ROW_MAJOR_LAYOUT).to_list()) - np.maximum(a @ b, 0)).max())
ttnn.close_device(device)
"""


@pytest.mark.parametrize("chip", ChipName)
def test_ttnns_own_matmul_is_exact(toolchain, chip):
    with workspace() as space:
        finished = space.run(
            [toolchain.ttnn_python, "-c", VENDOR_MATMUL],
            environment=toolchain.ttnn_simulator_environment(chip, space.folder),
            timeout_s=600,
            abandon_if=lambda: simulator_fault(space.folder) is not None,
        )
        assert "error 0.0\n" in finished.output, (finished.output, simulator_fault(space.folder))
