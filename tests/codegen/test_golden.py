"""Copies of a few generated kernels, so that a change to the generator shows in a diff.

After a deliberate change, write them again with `python -m tests.codegen.test_golden`.
"""

from pathlib import Path

import pytest

from autotune.support.files import write_text
from cost_models.problem.workload import Workload
from tests.codegen.native import bundle_of

GOLDEN = Path(__file__).parent / "golden"
EXAMPLES = {
    "multicast": (
        Workload(m=1000, k=1000, n=2048, b_dtype="bfp8", bias=True, activation="gelu"),
        {"family": "mcast_2d"},
        ("a_sender", "b_receiver_writer", "compute"),
    ),
    "split_beside_banks": (
        Workload(m=64, k=6100, n=4608, b_memory="dram_width_sharded", fp32_acc=True),
        {"family": "custom", "k_splits": 6, "in0_block_w": 4},
        ("a_relay_sum_relay", "b_reader", "compute_sum_relay"),
    ),
    "owners_in_turn": (
        Workload(
            m=1024, k=1000, n=1024, a_memory="l1_block_sharded", a_shard_grid="8x8", out_memory="l1_block_sharded"
        ),
        {"family": "mcast_2d", "in0_block_w": 2},
        ("a_in_turn",),
    ),
}


def kernels(example):
    workload, plan, names = EXAMPLES[example]
    files = bundle_of(workload, plan, "p150").files
    return {GOLDEN / example / f"{name}.cpp": files[f"kernels/{name}.cpp"] for name in names}


@pytest.mark.parametrize("example", EXAMPLES)
def test_kernels_equal_their_golden_copies(example):
    for path, source in kernels(example).items():
        assert source == path.read_text()


if __name__ == "__main__":
    for example in EXAMPLES:
        for path, source in kernels(example).items():
            write_text(path, source)
