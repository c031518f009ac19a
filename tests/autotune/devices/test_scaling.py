import random
from math import prod

import pytest

from autotune.devices.scaling import MAX_TILE_PRODUCTS, scale_down
from codegen.bundle import why_no_bundle
from cost_models.defaults.completion import complete_plan
from cost_models.families import case_of
from cost_models.problem.hardware import BOARDS
from cost_models.problem.workload import Workload
from cost_models.space.choices import choices
from cost_models.space.limits import Limits
from cost_models.vocabulary import Family, Sharing

WORKLOADS = (
    Workload(m=2048, k=4096, n=14336, b_dtype="bfp8"),
    Workload(m=32, k=4096, n=4096, fp32_acc=True),
    Workload(m=197, k=197, n=64, batch=60, b_batched=True),
    Workload(m=197, k=768, n=3000, batch=8, bias=True),
    Workload(
        m=32, k=4096, n=4096, a_memory="l1_width_sharded", b_memory="dram_width_sharded", out_memory="l1_width_sharded"
    ),
    Workload(m=64, k=6100, n=4608, b_memory="dram_width_sharded"),
    Workload(m=2048, k=1024, n=1024, a_memory="l1_block_sharded", a_shard_grid="8x8", out_memory="l1_block_sharded"),
    Workload(m=8192, k=256, n=128, a_memory="l1_height_sharded", a_shard_cores=64),
)


def some_plans(workload, board, count, target):
    draw, found = random.Random(0), choices(workload, board, Limits(target=target))
    while count:
        choice = draw.choice(found)
        for plans in list(choice.plans())[:1]:
            plan = plans.plan(draw.randrange(prod(plans.shape)))
            if why_no_bundle(case_of(choice.workload, board, plan)) is None:
                count -= 1
                yield choice.workload, plan


@pytest.mark.slow
@pytest.mark.parametrize("given", WORKLOADS, ids=lambda workload: workload.shape)
def test_a_stand_in_is_small_legal_and_of_the_same_kind(given):
    board = BOARDS["p150"]
    for workload, plan in [*some_plans(given, board, 2, "ttnn"), *some_plans(given, board, 3, "metalium")]:
        small = scale_down(workload, board, plan)
        assert small.workload.tile_products <= MAX_TILE_PRODUCTS
        assert why_no_bundle(case_of(small.workload, board, small.plan)) is None
        for name in ("family", "a_sharing", "b_sharing", "transpose_mcast", "buffer_depth"):
            assert getattr(small.plan, name) == getattr(plan, name)
        assert [getattr(small.workload, side) % 32 for side in "mkn"] == [
            getattr(workload, side) % 32 for side in "mkn"
        ]
        assert small.plan.k_splits == min(plan.k_splits, 3)
        assert (small.workload.bias, small.workload.batch > 1) == (workload.bias, workload.batch > 1)


def test_loops_and_ragged_edges_survive():
    workload, board = Workload(m=61 * 32, k=4096, n=1024), BOARDS["n150"]
    given = {"family": Family.CUSTOM, "a_sharing": Sharing.CHAIN, "b_sharing": Sharing.BROADCAST, "buffer_depth": 3}
    sizes = {"per_core_m": 8, "per_core_n": 4, "out_block_h": 2, "out_block_w": 4, "subblock_h": 1, "subblock_w": 2}
    small = scale_down(workload, board, complete_plan(workload, board, given | sizes | {"in0_block_w": 4}))
    flow = case_of(small.workload, board, small.plan).flow
    assert small.differences == ("the subblock's size",)
    assert (flow.blocks_down, flow.blocks_across, flow.k_blocks) == (3, 3, 3)
    assert (flow.out_blocks_down, flow.out_blocks_across, small.plan.buffer_depth) == (2, 1, 3)
    assert small.workload.m_tiles % small.plan.per_core_m
