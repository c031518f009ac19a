"""The program agrees with the cost model, so that what is priced is what is generated."""

from collections import Counter
from itertools import product
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from codegen.bundle import generate, why_no_bundle
from codegen.ir.places import Core
from codegen.ir.steps import Read, Request
from codegen.lowering.cores import rectangles
from codegen.lowering.lower import lower
from codegen.verifier import verified
from cost_models.cycles.calibration import SHIPPED
from cost_models.defaults.completion import complete_plan, default_case
from cost_models.evaluation import evaluate
from cost_models.families import case_of
from cost_models.plans.dataflow import Arrangement
from cost_models.problem.hardware import BOARDS
from cost_models.problem.workload import Workload
from cost_models.records import Census
from cost_models.vocabulary import DataFormat, Family
from harness.generated_cases import KINDS, random_case
from harness.random_plans import PLACEMENTS, searchable_plan
from tests.codegen.native import case_for


def tiles_read(program):
    """By tensor, over every block of every site that has a step to read it."""
    tiling, read = program.tiling, Counter()
    for site in program.sites:
        reads = {step.tensor for stage in site.stages for step in stage.steps if isinstance(step, Read)}
        reads |= {"b" for step in site.stages[1].steps if step == Request()}
        for turn in range(site.core_blocks):
            rows, columns = tiling.span_of(site.first_core_block + turn * tiling.core_block_stride)
            read["a"] += ("a" in reads) * len(rows) * len(site.k_slice) * tiling.out_blocks_across
            read["b"] += ("b" in reads) * len(columns) * len(site.k_slice) * tiling.out_blocks_down
    return read["a"] // tiling.a_uses, read["b"]


def assert_agrees_with_the_model(case):
    assert why_no_bundle(case) is None
    program, workload, flow = verified(lower(case, name="test")), case.workload, case.flow.as_generated(case.workload)
    for feed, dtype, tiles in zip(
        (flow.a, flow.b), (workload.a_dtype, workload.b_dtype), tiles_read(program), strict=True
    ):
        is_fetched_from_shards = feed.in_place and not feed.is_passed_on  # by the one core that needs them
        if not is_fetched_from_shards:
            assert tiles * dtype.tile_bytes == feed.copies * feed.bytes_per_copy
    if not (case.second_ops or flow.arrangement is Arrangement.SPREAD):
        assert program.buffer_bytes <= case.buffer_bytes + flow.scratch_bytes
    passed_on = [feed for feed in (flow.a, flow.b) if feed.is_passed_on]
    assert program.census.sites == flow.cores
    assert program.census.mcast_groups == sum(feed.panels for feed in passed_on if feed.sharing == "broadcast")


@pytest.mark.slow
@pytest.mark.parametrize("kind", dict.fromkeys(KINDS), ids=lambda kind: kind.family)
def test_any_legal_plan_without_a_hazard_has_a_bundle(kind):
    random = Random(KINDS.index(kind))
    for _ in range(30):
        assert_agrees_with_the_model(random_case(random, kind, most_tiles=14, most_side=6, formats=(*DataFormat,)))


@pytest.mark.slow
@pytest.mark.parametrize("family", [*PLACEMENTS, Family.CUSTOM])
def test_any_plan_that_a_search_can_return(family):
    """A third of them leave no L1 to spare."""
    random = Random(str(family))
    for placement in PLACEMENTS.get(family) or PLACEMENTS[Family.MCAST_2D][::4] + PLACEMENTS[Family.DRAM_SHARDED]:
        board = BOARDS[random.choice(("n150", "p150"))]
        workload, plan = searchable_plan(random, board, family, placement)
        assert_agrees_with_the_model(case_of(workload, board, plan))


@pytest.mark.parametrize(
    ("numerics", "tiles"),
    [
        ({}, {"a": 3 * 4 * 2, "b": 3 * 2 * 6, "out": 24}),
        ({"out_dtype": "bfp8", "bias": True}, {"a": 24, "b": 36, "bias": 6, "out": 24, "partials": 24}),
        ({"transpose_a": True}, {"a": 24, "a_transposed": 24, "b": 36, "out": 24}),
    ],
)
def test_buffers_have_the_sizes_worked_out_by_hand(numerics, tiles):
    given = {"family": "custom", "grid_x": 2, "grid_y": 2, "in0_block_w": 2, "buffer_depth": 3}
    buffers = lower(case_for(Workload(m=256, k=256, n=384, **numerics), given), name="test").buffers
    assert {buffer.name: buffer.tiles for buffer in buffers if buffer.own_bytes} == tiles


def test_equal_kernels_have_one_price():
    given = {"family": "custom", "in0_block_w": 2, "out_block_h": 4}
    cases = [case_for(Workload(m=2048, k=4096, n=2048, fp32_acc=True, packer_l1_acc=on), given) for on in (0, 1)]
    assert generate(cases[0], name="off").artifact.kernels == generate(cases[1], name="on").artifact.kernels
    assert len({evaluate(case, SHIPPED).predicted_ns for case in cases}) == 1


@pytest.mark.parametrize(("grid", "span"), [((8, 1), (8, 1)), ((4, 2), (4, 2)), ((8, 8), None)])
def test_reuse_is_generated_on_the_cores_that_are_priced(grid, span):
    workload = Workload(m=64, k=64, n=64, batch=8, b_batched=True)
    case = case_for(workload, {"family": "reuse", "grid_x": grid[0], "grid_y": grid[1]})
    program = lower(case, name="test")
    assert [site.core for site in program.sites] == [case.flow.place(index) for index in range(8)]
    assert program.extent == case.flow.span == (span or (1, 8))


def test_a_bundle_that_lacks_one_of_ttnns_tricks_is_priced_as_slower():
    """ttnn's `minimal` puts off an out block's writes, which a short K leaves little time for."""
    workload = Workload(m=8192, k=1024, n=4096)
    cases = [case_for(workload, {"family": family}, "p150") for family in ("minimal", "mcast_2d", "custom")]
    slower, *same = (generate(case, name="test").time_ratio for case in cases)
    assert slower > 1 and same == [1, 1]


def test_the_census_of_a_2d_multicast():
    workload, board = Workload(m=768, k=384, n=2304), BOARDS["n150"]
    program = lower(
        case_of(workload, board, complete_plan(workload, board, {"family": "mcast_2d", "grid_y": 6})), name="test"
    )
    assert program.census == Census(
        buffer_templates=3, fifos=144, semaphores=4, barrier_semaphores=0, mcast_groups=8 + 6, kernels=5, sites=48
    )


def test_a_2d_multicast_stores_its_output_on_both_nocs():
    workload, board = Workload(m=4096, k=4096, n=4096), BOARDS["n150"]
    program = lower(case_of(workload, board, default_case(workload, board).plan), name="test")
    assert {site.core for site in program.sites if site.nocs[1] == 1} == set(product(range(5, 8), range(1, 8)))


def test_each_hop_of_a_chain_follows_its_noc():
    workload, board = Workload(m=128, k=128, n=128), BOARDS["n150"]
    plan = complete_plan(workload, board, {"family": "minimal", "grid_x": 4, "grid_y": 4})
    groups = lower(case_of(workload, board, plan), name="test").groups
    assert [core.x for core in groups[0].members] == [0, 3, 2, 1]  # A, on NoC 1
    assert [core.y for core in groups[-1].members] == [0, 1, 2, 3]


@given(st.sets(st.builds(Core, st.integers(0, 4), st.integers(0, 4))))
def test_rectangles_hold_each_core_once(cores):
    assert sorted(core for box in rectangles(cores) for core in box.cores) == sorted(cores)
