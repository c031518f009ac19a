import pytest

from cost_models.cycles.calibration import SHIPPED
from cost_models.defaults.completion import completed_case
from cost_models.evaluation import evaluate
from cost_models.problem.hardware import BOARDS
from cost_models.problem.workload import Workload
from cost_models.space.choices import choices
from cost_models.space.limits import Limits
from cost_models.space.nearest import nearest_usable
from cost_models.space.why_empty import nearest_placement, why_no_choices

N150 = BOARDS["n150"]


@pytest.mark.parametrize(
    ("columns", "advice"),
    [
        (
            {"m": 400, "k": 32, "n": 400, "batch": 5, "b_batched": True, "out_memory": "l1_block_sharded"},
            "--out-memory l1_height_sharded",
        ),
        ({"m": 8192, "k": 8192, "n": 256, "a_memory": "l1_interleaved"}, "--a-memory dram_interleaved"),
        ({"m": 4096, "k": 1024, "n": 256, "a_memory": "l1_height_sharded", "a_shard_cores": 2}, "no --a-shard-cores"),
        (
            {"m": 256, "k": 256, "n": 256, "transpose_a": True, "a_memory": "l1_block_sharded"},
            "--a-memory l1_interleaved",
        ),
    ],
)
def test_the_smallest_change_of_placement_is_named_and_works(columns, advice):
    workload = Workload(**columns)
    assert not choices(workload, N150, Limits())
    assert why_no_choices(workload, N150, Limits()).endswith(f"that works is {advice}")
    assert choices(nearest_placement(workload, N150, Limits()), N150, Limits())


def test_no_placement_is_named_when_l1_is_full():
    board = N150.with_overrides(l1_reserved_bytes=N150.l1_free_bytes - 1024)
    assert nearest_placement(Workload(m=64, k=64, n=64), board, Limits()) is None


def test_of_the_configs_that_change_one_knob_the_nearest_is_the_fastest():
    workload = Workload(m=2048, k=4096, n=2048)

    def with_k_block(tiles):
        return completed_case(workload, N150, {"family": "mcast_2d", "in0_block_w": tiles})

    repaired = [evaluate(with_k_block(2**power), SHIPPED) for power in range(8)]
    fastest = min((each for each in repaired if each.usable), key=lambda each: each.predicted_ns)
    assert {nearest_usable(with_k_block(tiles), SHIPPED) for tiles in (3, 100)} == {fastest.plan}
