from contextlib import suppress
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from codegen.ttnn_calls.config import ttnn_snippet
from cost_models.defaults.completion import complete_plan, default_case
from cost_models.errors import InputError
from cost_models.families import case_of
from cost_models.legality.verdict import judge
from cost_models.plans.plan import SIZE_COLUMNS
from cost_models.problem.hardware import BOARDS
from cost_models.problem.workload import Workload
from cost_models.vocabulary import Family, Grid, Memory, Orientation

N150 = BOARDS["n150"]
SQUARE = Workload(m=1024, k=1024, n=1024)


def sizes(plan):
    return tuple(getattr(plan, name) for name in SIZE_COLUMNS)


def test_an_auto_rows_grid_is_the_core_grid():
    plan = complete_plan(SQUARE, N150, {"family": "auto", "grid_x": 4, "grid_y": 2, "throttle_level": 2})
    assert plan == replace(default_case(SQUARE, N150, Grid(4, 2)).plan, throttle_level=2)
    assert (plan.grid_x, plan.grid_y, plan.per_core_m, plan.per_core_n) == (4, 2, 16, 8)


def test_omitted_out_blocks_are_the_whole_of_a_core():
    plan = complete_plan(SQUARE, N150, {"family": "mcast_2d", "per_core_m": 8, "per_core_n": 6})
    assert sizes(plan) == (8, 8, 4, 8, 6, 8, 6, 4, 2)


@pytest.mark.parametrize(
    ("changes", "subblock"), [({}, (2, 4)), ({"m": 2048}, (4, 2)), ({"m": 2048, "fp32_acc": True}, (2, 2))]
)
def test_minimal_has_its_own_defaults(changes, subblock):
    plan = complete_plan(replace(SQUARE, **changes), N150, {"family": "minimal"})
    assert (plan.out_block_h, plan.in0_block_w, plan.out_block_w) == (8, 8, 8)
    assert (plan.subblock_h, plan.subblock_w) == subblock


@pytest.mark.parametrize(
    ("cells", "grid", "sharings"),
    [
        ({"a_sharing": "partitioned", "b_sharing": "chain"}, (1, 32), ("partitioned", "chain")),
        ({"b_sharing": "partitioned"}, (32, 1), ("broadcast", "partitioned")),
        ({"a_sharing": "chain", "per_core_n": 32}, (4, 32), ("partitioned", "broadcast")),
    ],
)
def test_custom_sharings_settle_the_split(cells, grid, sharings):
    plan = complete_plan(SQUARE, N150, {"family": "custom", **cells})
    assert (plan.per_core_m, plan.per_core_n) == grid
    assert (plan.a_sharing, plan.b_sharing) == sharings


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ({"in0_block_w": 4}, "in0_block_w is given without a family"),
        ({"grid_x": 4}, "only one of grid_x and grid_y"),
        ({"family": "mcast_2d", "per_core_m": 0}, "per_core_m is 0"),
        ({"family": "mcast_2d", "a_sharing": "chain"}, "under family custom"),
        ({"family": "reuse", "buffer_depth": 3}, "under family custom"),
        ({"family": "systolic"}, "use one of mcast_2d"),
    ],
)
def test_a_config_that_cannot_be_completed_is_refused(cells, cause):
    with pytest.raises(InputError, match=cause):
        complete_plan(SQUARE, N150, cells)


SIZES = st.sampled_from([1, 2, 3, 7, 8, 64, 1000, 2**31])


@pytest.mark.slow
@given(
    workload=st.builds(
        Workload,
        **{name: st.sampled_from([1, 33, 1024, 2**20]) for name in "mkn"},
        **{name: st.sampled_from(Memory) for name in ("a_memory", "b_memory", "out_memory")},
        **{name: st.booleans() for name in ("b_batched", "bias", "transpose_a")},
        batch=st.sampled_from([1, 3]),
        a_shard_cores=st.sampled_from([None, None, 1, 6, 64]),
        a_shard_orientation=st.sampled_from(Orientation),
    ),
    cells=st.fixed_dictionaries(
        {"family": st.sampled_from(Family)},
        optional={
            **dict.fromkeys((*SIZE_COLUMNS, "workers_per_bank"), SIZES),
            **dict.fromkeys(("transpose_mcast", "fuse_batch"), st.booleans()),
        },
    ),
)
@settings(max_examples=400)
def test_any_config_gets_a_verdict_and_a_call_or_a_clear_error(workload, cells):
    with suppress(InputError):
        plan = complete_plan(workload, N150, cells)
        assert all(finding.message for finding in judge(case_of(workload, N150, plan)).broken)
        assert "out" in compile(ttnn_snippet(case_of(workload, N150, plan)), "snippet", "exec").co_names


def test_ttnn_has_no_default_for_two_sharded_inputs():
    with pytest.raises(InputError, match="no default"):
        default_case(replace(SQUARE, a_memory="l1_block_sharded", b_memory="dram_width_sharded"), N150)


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"a_memory": "l1_height_sharded", "a_shard_cores": 65}, "n150 has 64 cores"),
        ({"a_memory": "l1_block_sharded", "a_shard_grid": "9x2"}, "n150 has 8x8 cores"),
        ({"a_memory": "l1_block_sharded", "a_shard_cores": 11}, "no rectangle"),
        ({"a_memory": "l1_block_sharded", "a_shard_cores": 8, "a_shard_grid": "2x2"}, "give only one"),
    ],
)
def test_shards_that_do_not_fit_are_refused(columns, cause):
    with pytest.raises(InputError, match=cause):
        default_case(replace(SQUARE, **columns), N150)


@pytest.mark.parametrize(
    ("memory", "cells", "shards"),
    [
        ("l1_height_sharded", {"family": "mcast_1d_in1", "per_core_m": 3, "in0_block_w": 4}, ((8, 2), 11, 3, 32)),
        ("l1_width_sharded", {"family": "mcast_1d_in0", "in0_block_w": 4}, ((8, 1), 8, 32, 4)),
        ("l1_block_sharded", {"family": "mcast_2d", "per_core_m": 8}, ((8, 4), 32, 8, 4)),
    ],
)
def test_shards_that_are_not_given_follow_the_config(memory, cells, shards):
    workload = replace(SQUARE, a_memory=memory)
    plan = complete_plan(workload, N150, cells)
    found = case_of(workload, N150, plan).a_layout
    assert (found.grid, found.cores, found.height, found.width) == shards
    assert not judge(case_of(workload, N150, plan)).broken
