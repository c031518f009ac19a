"""The model is physical for every family, placement and board. test_accuracy.py holds it to real timings."""

import random
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cost_models.cycles import estimate, kernel_ns, roofline_ns, sharing_effects
from cost_models.cycles.banks import conflict
from cost_models.cycles.calibration import SHIPPED
from cost_models.defaults.completion import complete_plan
from cost_models.families import DEFINITIONS, case_of
from cost_models.legality.verdict import judge
from cost_models.plans.batch import Plans
from cost_models.plans.plan import MAX_PLAN_TILES, SIZE_COLUMNS
from cost_models.problem.hardware import BOARDS
from cost_models.problem.workload import Workload
from cost_models.space.choices import choices
from cost_models.space.limits import Limits
from cost_models.vocabulary import Family, Sharing, Timing
from harness.random_plans import random_workload, searchable_plan

N150, P150 = BOARDS["n150"], BOARDS["p150"]
SQUARE = Workload(m=2048, k=2048, n=2048)
DECODE = Workload(m=32, k=4096, n=4096)
FOR_DRAM_SHARDED = {"a_memory": "l1_width_sharded", "b_memory": "dram_width_sharded", "out_memory": "l1_width_sharded"}
every_family = pytest.mark.parametrize("family", DEFINITIONS)


@cache
def cases(family):
    generator, found = random.Random(str(family)), []
    for _ in range(15 if family is Family.CUSTOM else 40):
        board = generator.choice(list(BOARDS.values()))
        if family is Family.MULTICORE:
            workload = random_workload(generator, family)
            found.append((workload, board, complete_plan(workload, board, {"family": family})))
        else:
            workload, plan = searchable_plan(generator, board, family)
            found.append((workload, board, plan))
    return found


def planned(workload, board, family, **given):
    return complete_plan(workload, board, {"family": Family(family), **given})


def time_ns(workload, board, plan, **timing):
    return estimate(case_of(workload, board, plan), SHIPPED, **timing).predicted_ns


def split(workload, board, plan):
    case = case_of(workload, board, plan)
    fuses_relu = workload.activation != "relu" or case.flow.fuses_activation
    return case.flow.core_m_tiles, case.flow.core_n_tiles, case.flow.transposed, case.flow.a.depth, fuses_relu


@pytest.mark.slow
@every_family
def test_no_prediction_beats_the_roofline(family):
    for workload, board, plan in cases(family):
        tensors = {"a": workload.a_bytes, "b": workload.b_bytes, "out": workload.out_bytes}
        dram_bytes = sum(size for name, size in tensors.items() if "dram" in getattr(workload, f"{name}_memory"))
        flops_per_ns = 4096 * 16 / workload.fidelity.tile_product_cycles * board.grid.cores * board.clock_mhz / 1000
        floor_ns = max(2 * workload.macs / flops_per_ns, dram_bytes / board.dram_gb_per_s)
        found = estimate(case_of(workload, board, plan), SHIPPED)
        assert floor_ns * (1 - 1e-9) <= found.roofline_ns <= found.low_ns < found.predicted_ns < found.high_ns
        assert 0 < found.utilisation < 1


@every_family
def test_more_work_is_never_faster_under_the_same_plan(family):
    """`minimal` and `dram_sharded` split a larger M or N anew, which makes another plan.

    So does fusing a ReLU, and so does a second K block, for which ttnn doubles its buffers.
    """
    compared = 0
    for workload, board, plan in cases(family):
        growths = [
            *({name: 2 * getattr(workload, name)} for name in ("m", "n", "batch")),
            {"k": workload.k + 32 * workload.k_tiles},  # with as much padding to zero
            *({name: getattr(workload, name) + 32} for name in ("m", "n")),
            {"k": workload.k + 32 * plan.in0_block_w},
            {"batch": workload.batch + 1},
            {"bias": True},
            {"fidelity": "HiFi4"},
            {"activation": "silu"} if workload.activation == "none" else {},
        ]
        before_ns = time_ns(workload, board, plan)
        for growth in growths:
            more = replace(workload, **growth)
            if not judge(case_of(more, board, plan)).broken and split(more, board, plan) == split(
                workload, board, plan
            ):
                assert time_ns(more, board, plan) >= before_ns * (1 - 1e-12), (workload, growth, plan)
                compared += more != workload
    assert compared > 2.5 * len(cases(family))


@pytest.mark.parametrize("board", BOARDS.values(), ids=BOARDS)
@pytest.mark.parametrize("family", ["mcast_2d", "mcast_1d_in1", "minimal"])
def test_one_more_tile_of_k_never_pays_by_avoiding_a_bank_conflict(board, family):
    plan = planned(Workload(m=8192, k=32, n=64), board, family, in0_block_w=1)
    times = [time_ns(Workload(m=8192, k=32 * tiles, n=64), board, plan) for tiles in range(1, 40)]
    assert times == sorted(times)


@every_family
def test_the_terms_add_up_to_the_time_that_the_search_sees(family):
    for workload, board, plan in cases(family):
        terms, plans = estimate(case_of(workload, board, plan), SHIPPED).terms, Plans.of(plan)
        searched_ns = kernel_ns(case_of(workload, board, plans), SHIPPED)
        assert min(terms.values()) > 0
        assert sum(terms.values()) * 1000 / board.clock_mhz == pytest.approx(searched_ns, rel=1e-9)


@every_family
def test_no_plan_beats_the_bound_that_the_search_prunes_by(family):
    for workload, board, plan in cases(family):
        case = case_of(workload, board, plan)
        assert roofline_ns(workload, board) < kernel_ns(case, SHIPPED)


def test_a_batch_is_priced_as_its_plans_are_one_by_one():
    generator = random.Random(0)
    workload = Workload(m=700, k=768, n=1000, bias=True, transpose_a=True, out_dtype="bfp8")
    space = choices(workload, P150, Limits(target="metalium")) + choices(SQUARE, P150, Limits())
    for choice in generator.sample(space, 30) + space[-3:]:
        plans = next(choice.plans())
        times = kernel_ns(case_of(choice.workload, P150, plans), SHIPPED)
        times = np.broadcast_to(times, plans.shape).ravel()
        for place in generator.choices(range(times.size), k=3):
            assert times[place] == pytest.approx(time_ns(choice.workload, P150, plans.plan(place)), rel=1e-9)


@given(
    st.sampled_from(list(DEFINITIONS)),
    st.tuples(*[st.sampled_from([1, 33, 4096, 2**20])] * 3),
    st.fixed_dictionaries(dict.fromkeys(SIZE_COLUMNS, st.sampled_from([1, 2, 3, 7, 64, MAX_PLAN_TILES]))),
)
@pytest.mark.filterwarnings("error")
def test_an_illegal_plan_gets_a_time_that_respects_the_roofline(family, shape, sizes):
    workload = Workload(**dict(zip("mkn", shape, strict=True)))
    found = estimate(case_of(workload, N150, replace(planned(workload, N150, family), **sizes)), SHIPPED)
    assert found.roofline_ns < found.predicted_ns < np.inf


@every_family
def test_a_better_board_is_never_slower(family):
    for workload, board, plan in cases(family):
        for figure in ("dram_gb_per_s", "clock_mhz"):
            better = replace(board, **{figure: 1.25 * getattr(board, figure)})
            assert time_ns(workload, better, plan) <= time_ns(workload, board, plan) * (1 + 1e-12)


def test_a_board_figure_moves_only_the_work_that_it_limits():
    heavy = replace(SQUARE, k=16384, fidelity="HiFi4")
    slow_dram, slow_clock = replace(P150, dram_gb_per_s=256), replace(P150, clock_mhz=1215)

    def slowdown(workload, family, board):
        plan = planned(workload, P150, family, in0_block_w=8)
        return time_ns(workload, board, plan) / time_ns(workload, P150, plan)

    assert slowdown(DECODE, "mcast_1d_in0", slow_dram) > 1.8 > 1.2 > slowdown(heavy, "mcast_2d", slow_dram)
    beside_banks = replace(DECODE, a_shard_cores=8, **FOR_DRAM_SHARDED)
    assert slowdown(heavy, "mcast_2d", slow_clock) > 1.08 > 1.04 > slowdown(beside_banks, "dram_sharded", slow_clock)


@pytest.mark.parametrize(
    ("workload", "family", "given", "bottleneck"),
    [
        (replace(SQUARE, fidelity="HiFi4"), "mcast_2d", {}, "math"),
        (DECODE, "mcast_1d_in0", {}, "DRAM"),
        (replace(SQUARE, k=32), "mcast_2d", {}, "output write"),
        (replace(SQUARE, k=256, activation="gelu", out_memory="l1_interleaved"), "mcast_2d", {}, "activation"),
        (replace(SQUARE, fp32_acc=True, packer_l1_acc=False), "mcast_2d", {"in0_block_w": 1}, "pack and reload"),
        (replace(SQUARE, m=32), "mcast_1d_in1", {"out_block_w": 8}, "B delivery"),
        (Workload(m=32, k=32, n=32), "mcast_2d", {}, "launch"),
    ],
)
def test_the_bottleneck_is_the_one_that_an_engineer_would_name(workload, family, given, bottleneck):
    assert estimate(case_of(workload, N150, planned(workload, N150, family, **given)), SHIPPED).bottleneck == bottleneck


@pytest.mark.parametrize(("board", "grid_y", "throttles"), [(N150, 8, True), (N150, 6, False), (P150, 2, True)])
def test_throttling_caps_the_math_except_on_up_to_48_wormhole_cores(board, grid_y, throttles):
    workload = replace(SQUARE, k=16384, fidelity="HiFi4")
    plan = planned(workload, board, "mcast_2d", grid_y=grid_y)
    halved = time_ns(workload, board, replace(plan, throttle_level=3)) / time_ns(workload, board, plan)
    assert 1.6 < halved < 2 if throttles else halved == 1


def test_more_workers_on_a_bank_help_only_while_the_math_limits():
    def speedup(**numerics):
        workload = replace(DECODE, a_shard_cores=8, **FOR_DRAM_SHARDED, **numerics)
        one, two = (planned(workload, P150, "dram_sharded", workers_per_bank=workers) for workers in (1, 2))
        return time_ns(workload, P150, one) / time_ns(workload, P150, two)

    assert speedup(b_dtype="bfp4", fidelity="HiFi2") > 1.6
    assert speedup(b_dtype="bf16", fidelity="LoFi") < 1.1


def test_gathering_the_output_on_one_core_is_limited_by_its_link():
    workload = replace(DECODE, a_shard_cores=8, **FOR_DRAM_SHARDED)
    spread, gathered = (planned(workload, N150, "dram_sharded", per_core_n=tiles) for tiles in (8, 128))
    extra_ns = time_ns(workload, N150, gathered) - time_ns(workload, N150, spread)
    assert extra_ns == pytest.approx(workload.out_bytes / N150.chip.noc_bytes_per_cycle, rel=0.1)


def test_what_a_family_cannot_fuse_costs_a_second_op():
    plain = Workload(m=256, k=64, n=256, batch=64, b_batched=True)
    plan = planned(plain, N150, "reuse")
    terms = estimate(case_of(replace(plain, activation="relu"), N150, plan), SHIPPED).terms
    assert terms["second op"] > 2 * plain.out_bytes / N150.dram_bytes_per_cycle
    assert "second op" not in estimate(case_of(plain, N150, plan), SHIPPED).terms


def test_transposing_a_costs_a_pass_and_relu_costs_nothing():
    plan = planned(SQUARE, N150, "mcast_2d", in0_block_w=8)
    assert time_ns(replace(SQUARE, transpose_a=True), N150, plan) > 1.02 * time_ns(SQUARE, N150, plan)
    assert time_ns(replace(SQUARE, activation="relu"), N150, plan) == time_ns(SQUARE, N150, plan)


def test_a_custom_plan_is_priced_by_what_it_does_and_marked_as_extrapolated():
    ttnn = planned(SQUARE, N150, "mcast_2d")
    custom = replace(ttnn, family="custom")
    by_depth = [time_ns(SQUARE, N150, replace(custom, buffer_depth=depth)) for depth in (1, 2, 3, 4)]
    assert by_depth[1] == time_ns(SQUARE, N150, ttnn)
    assert by_depth[0] > 1.3 * by_depth[1] > 1.3 * by_depth[2] > 1.3 * by_depth[3] > 1.15 * by_depth[1]
    assert time_ns(SQUARE, N150, replace(custom, a_sharing="replicated")) > 2 * by_depth[1]
    assert [estimate(case_of(SQUARE, N150, plan), SHIPPED).extrapolated for plan in (ttnn, custom)] == [False, True]


def test_timers_on_the_host_add_their_overheads():
    tiny = Workload(m=32, k=32, n=32)
    plan = planned(tiny, P150, "mcast_2d")
    methods = [
        (Timing.DEVICE_KERNEL, 1),
        (Timing.HOST, None),
        (Timing.HOST_TRACE, 10),
        (Timing.HOST, 10),
        (Timing.HOST, 1),
    ]
    times = [time_ns(tiny, P150, plan, timing=timing, calls_per_sync=calls) for timing, calls in methods]
    assert times == sorted(set(times))
    assert times[0] == time_ns(tiny, P150, plan)
    assert 9_000 < times[3] - times[1] < times[4] - times[1] < 28_000  # what published hosts add to a queued kernel


def test_sharing_saves_dram_time_and_costs_noc_time():
    plan = planned(SQUARE, N150, "custom", b_sharing=Sharing.REPLICATED)
    effects = sharing_effects(case_of(SQUARE, N150, plan), SHIPPED)
    saved, added = effects["A"]
    assert 1 < saved / (7 * SQUARE.a_bytes / N150.dram_bytes_per_cycle) < 2
    assert 1 < added / (SQUARE.a_bytes / 8 / N150.chip.noc_bytes_per_cycle) < 2
    assert effects["B"] == (0, 0)


@pytest.mark.parametrize(("banks", "period"), [(8, 8), (8, 2), (12, 4), (12, 12), (7, 7), (7, 1), (1, 1)])
def test_a_bank_conflict_is_what_counting_the_tiles_gives(banks, period):
    for run_tiles in range(1, 30):
        tiles = [start + tile for start in range(0, banks, period) for tile in range(run_tiles)]
        loads = np.bincount(np.array(tiles) % banks, minlength=banks)
        assert 1 + conflict(run_tiles, period, banks).bank == pytest.approx(loads.max() / loads.mean())
