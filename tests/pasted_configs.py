"""One config as users paste it, and the workload that it is for."""

from cost_models import Workload

SHAPE = ["--m", 1024, "--k", 1024, "--n", 1024]
WORKLOAD = Workload(m=1024, k=1024, n=1024)
CONFIG = """ttnn.MatmulMultiCoreReuseMultiCastProgramConfig(
    compute_with_storage_grid_size=(8, 4), in0_block_w=2, out_subblock_h=1, out_subblock_w=4,
    per_core_M=8, per_core_N=4, transpose_mcast=False, fused_activation=None,
)"""


def edited(*pairs):
    text = CONFIG
    for old, new in zip(pairs[::2], pairs[1::2], strict=True):
        assert old in text
        text = text.replace(old, new)
    return text
