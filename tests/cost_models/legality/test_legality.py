import csv
from dataclasses import replace

import pytest

from autotune.tables.rows import read_row
from cost_models.cycles import kernel_ns
from cost_models.cycles.calibration import SHIPPED
from cost_models.defaults.completion import complete_plan, completed_case, default_case
from cost_models.families import case_of
from cost_models.legality.verdict import judge, usable
from cost_models.problem.hardware import BOARDS
from cost_models.problem.releases import NEWEST
from cost_models.problem.workload import Workload
from cost_models.vocabulary import Sharing
from harness.random_cases import TTNN_FAMILIES
from tests.hazardous_plans import HAZARDS, case_for

N150, P150 = BOARDS["n150"], BOARDS["p150"]
SQUARE = Workload(m=1024, k=1024, n=1024)


def planned_rows(path):
    with path.open(encoding="utf-8") as lines:
        for cells in csv.DictReader(lines):
            row = read_row({name: cell or None for name, cell in cells.items()})
            yield cells, row.workload, row.board, complete_plan(row.workload, row.board, row.plan_cells)


def verdict_of(workload=SQUARE, board=N150, family="mcast_2d", **given):
    return judge(case_of(workload, board, complete_plan(workload, board, {"family": family, **given})))


def test_verdicts_and_buffer_bytes_equal_ttnns(shared):
    rows = list(planned_rows(shared / "ttnn" / "verdicts.csv"))
    assert len(rows) >= 1000
    for cells, workload, board, plan in rows:
        assert (not judge(case_of(workload, board, plan)).broken) == (cells["ttnn_legal"] == "1"), cells
        if cells["ttnn_legal"] == "1":
            ours = case_of(workload, board, plan).buffer_bytes
            assert ours == int(cells["ttnn_buffer_bytes"]), cells


def test_defaults_equal_ttnns(shared):
    rows = list(planned_rows(shared / "ttnn" / "defaults.csv"))
    assert len(rows) >= 120
    for cells, _, _, plan in rows:
        theirs = {name.removeprefix("ttnn_"): int(cell) for name, cell in cells.items() if name.startswith("ttnn_")}
        assert {name: getattr(plan, name) for name in theirs} == theirs, cells


@pytest.mark.slow
def test_what_ran_on_cards_is_legal_and_uses_the_cores_recorded(shared):
    rows = list(planned_rows(shared / "silicon" / "timings.csv"))
    assert len(rows) > 1000
    for cells, workload, board, plan in rows:
        assert not judge(case_of(workload, board, plan)).broken, cells
        cores = case_of(workload, board, plan).flow.cores
        older_default = cells["source_id"] == "trace_bh_deeplab" and cells["family"] == "auto"  # it preferred 1D
        assert older_default or cells["cores_used"] in ("", str(cores)), cells


@pytest.mark.parametrize(
    ("given", "name", "numbers"),
    [
        ({"in0_block_w": 5}, "k_block_divides_k", ["5", "32"]),
        ({"subblock_h": 4, "subblock_w": 4}, "subblock_fits_dst", ["4x4", "16", "8"]),
        ({"subblock_h": 3}, "subblock_divides_block_h", ["3", "4"]),
        ({"out_block_w": 3}, "block_divides_core_n", ["3", "4"]),
        ({"grid_x": 9, "grid_y": 8}, "grid_fits_device", ["9x8", "8x8"]),
        ({"per_core_m": 2}, "blocks_fit_grid", ["16 down", "8x8"]),
        ({"per_core_m": 16, "per_core_n": 16, "in0_block_w": 8}, "fits_l1", ["1,572,864", "1,393,312"]),
    ],
)
def test_a_refusal_names_one_rule_and_its_numbers(given, name, numbers):
    (finding,) = verdict_of(**given).broken
    assert finding.name == name
    assert all(number in finding.message for number in numbers), finding.message


def test_reserved_bytes_and_l1_tensors_shrink_the_budget():
    buffers = (2 * 4 * 4 + 2 * 4 * 4 + 4 * 4) * 2048
    tensor = 32 * 32 // 64 * 2048
    for workload, needed in ((SQUARE, buffers), (replace(SQUARE, out_memory="l1_interleaved"), buffers + tensor)):
        spare = N150.l1_free_bytes - needed
        assert not verdict_of(workload, N150.with_overrides(l1_reserved_bytes=spare)).broken
        assert verdict_of(workload, N150.with_overrides(l1_reserved_bytes=spare + 1)).broken


@pytest.mark.parametrize("example", HAZARDS, ids=lambda example: f"{example.family}-{example.name}")
def test_a_hazard_is_legal_but_never_usable(example):
    case = case_for(example, N150)
    verdict = judge(case)
    assert not verdict.broken
    assert verdict.hazards[0].name == example.name
    assert not usable(case)
    assert usable(case.on(NEWEST)) == (example.effect == "right")


def test_a_core_narrower_than_a_banks_shard_is_a_hazard_until_the_newest_release():
    workload = Workload(m=32, k=64, n=1056, b_memory="dram_width_sharded")
    for release, per_core_n, found in (
        ("0.68.0", 3, True),
        ("0.80.0", 4, True),
        ("0.81.1", 3, False),
        (None, 5, False),
    ):
        verdict = verdict_of(workload, P150.with_overrides(ttnn_version=release), per_core_n=per_core_n)
        assert not verdict.broken and ("core_within_bank" in dict(verdict.hazards)) == found


def test_shards_in_the_devices_order_can_be_stated_and_an_assumed_order_is_shown():
    workload = Workload(m=320, k=64, n=32, a_memory="l1_height_sharded", a_shard_cores=10)
    config = {"family": "mcast_1d_in1", "grid_x": 5, "grid_y": 2}
    assumed = verdict_of(workload, **config)
    assert not assumed.hazards and "on 5x2" in dict(assumed.warnings)["assumed_shards"]
    for grid, layout in (("8x2", "10 of 8x2"), ("8x8", "10 of 8x2"), ("2x8", "10 of 2x8 by columns")):
        stated = verdict_of(replace(workload, a_shard_grid=grid), **config)
        assert not stated.broken and not stated.warnings
        assert layout in dict(stated.hazards)["shards_in_grid_order"]


def test_an_activation_on_shards_needs_a_config():
    shards = {"a_memory": "l1_height_sharded", "a_shard_cores": 8, "out_memory": "l1_height_sharded"}
    default = default_case(Workload(m=256, k=256, n=256, activation="relu", **shards), N150)
    assert list(dict(judge(default).broken)) == ["sharded_activation"]
    assert usable(case_of(default.workload, N150, default.plan))


def test_an_activation_never_comes_before_a_bias_that_is_a_second_op():
    workload = replace(SQUARE, batch=2, b_batched=True, bias=True, activation="gelu")
    assert completed_case(workload, N150, {"family": "mcast_2d"}).second_ops == ("bias", "activation")


def test_a_moved_input_takes_l1_twice():
    given = replace(SQUARE, a_memory="l1_block_sharded", a_shard_grid="2x2")
    plan = complete_plan(SQUARE, N150, {"family": "mcast_2d"})
    spare = N150.l1_free_bytes - case_of(SQUARE, N150, plan).buffer_bytes - 16 * 16 * 2048
    assert usable(case_of(SQUARE, N150.with_overrides(l1_reserved_bytes=spare), plan, given))
    (finding,) = judge(case_of(SQUARE, N150.with_overrides(l1_reserved_bytes=spare + 1), plan, given)).broken
    assert "originals of moved inputs of 524,288" in finding.message


def test_minimal_needs_whole_tiles_of_k():
    assert list(dict(verdict_of(replace(SQUARE, k=1000), family="minimal").hazards)) == ["padding_in_k"]
    assert not verdict_of(replace(SQUARE, m=1000, n=1000), family="minimal").hazards


@pytest.mark.parametrize("family", TTNN_FAMILIES)
@pytest.mark.parametrize("feeding", [{"a_sharing": "replicated"}, {"buffer_depth": 3}])
def test_only_custom_may_feed_its_cores_otherwise(family, feeding):
    plan = replace(complete_plan(SQUARE, N150, {"family": family}), **feeding)
    is_alone = case_of(SQUARE, N150, plan).flow.a.consumers == 1 and "a_sharing" in feeding
    assert ("own_feeding" in dict(judge(case_of(SQUARE, N150, plan)).broken)) != is_alone


def warnings_of(workload=SQUARE, board=N150, **given):
    verdict = verdict_of(workload, board, **given)
    assert not verdict.broken and not verdict.hazards
    return dict(verdict.warnings)


def test_a_busy_wormhole_is_warned_of_until_a_remedy_is_used():
    assert "--max-cores 48" in warnings_of()["di_dt"]
    assert "--max-subblock-tiles" in warnings_of()["di_dt"]
    assert not warnings_of(board=P150)
    assert not warnings_of(grid_x=8, grid_y=6)
    assert not warnings_of(subblock_h=1, subblock_w=1)
    assert "di_dt" in warnings_of(throttle_level=5)


@pytest.mark.parametrize(
    ("changes", "board", "names"),
    [
        ({"fp32_acc": True}, N150, {"fp32_erratum"}),
        ({"fp32_acc": True}, P150, set()),
        ({"batch": 2, "b_batched": True, "bias": True}, P150, {"unfused", "batched_bias"}),
        ({"a_shard_cores": 8}, P150, {"unused_shards"}),
        ({"k": 2**22}, N150, {"exceeds_dram"}),
        ({"k": 2**22}, P150, set()),
    ],
)
def test_some_things_only_warn(changes, board, names):
    assert set(warnings_of(replace(SQUARE, **changes), board, grid_x=4, grid_y=4)) == names


RAGGED_SHARDS = Workload(m=32, k=250, n=256, a_memory="l1_width_sharded", a_shard_grid=(8, 1))


@pytest.mark.parametrize(
    ("name", "workload", "family", "last_faulty", "first_sound"),
    [
        ("output_race", SQUARE, "minimal", "0.75.0", "0.76.0"),
        ("padding_in_shards", RAGGED_SHARDS, "mcast_1d_in0", "0.68.0", "0.69.0"),
    ],
)
def test_an_old_fault_is_told_unless_a_sound_release_is_named(name, workload, family, last_faulty, first_sound):
    def warnings_on(release):
        return warnings_of(workload, replace(P150, ttnn_version=release), family=family)

    assert warnings_on(None)[name].startswith("on ttnn ")
    assert "--ttnn-version" not in warnings_on(last_faulty)[name]
    assert name not in warnings_on(first_sound)


@pytest.mark.parametrize(
    ("family", "sharded", "sound_releases"),
    [
        ("mcast_1d_in0", RAGGED_SHARDS, ["0.69.0", "0.81.1"]),
        (
            "dram_sharded",
            replace(RAGGED_SHARDS, b_memory="dram_width_sharded", out_memory="l1_width_sharded"),
            ["0.69.0", "0.81.1"],
        ),
        ("reuse", replace(RAGGED_SHARDS, batch=8, b_batched=True, a_memory="l1_height_sharded"), []),
    ],
)
def test_a_is_never_moved_into_shards_whose_padding_would_be_multiplied(family, sharded, sound_releases):
    given = replace(sharded, a_memory="dram_interleaved", a_shard_grid=None)
    plan = complete_plan(sharded, N150, {"family": family})
    for release in (None, "0.68.0", "0.69.0", "0.81.1"):
        board = N150.with_overrides(ttnn_version=release)
        is_sound = release in sound_releases
        as_given, moved = judge(case_of(sharded, board, plan)), judge(case_of(sharded, board, plan, given))
        assert not as_given.broken and not as_given.hazards
        assert ("padding_in_shards" in dict(as_given.warnings)) != is_sound
        assert ("padding_in_shards" in dict(moved.hazards)) != is_sound


def test_our_own_kernels_clear_the_padding_in_shards():
    assert "padding_in_shards" not in warnings_of(RAGGED_SHARDS, P150, family="custom")


def test_custom_is_partitioned_exactly_where_there_is_one_consumer():
    plan = complete_plan(SQUARE, N150, {"family": "custom", "a_sharing": "chain", "b_sharing": "replicated"})
    assert not judge(case_of(SQUARE, N150, plan)).broken
    (finding,) = judge(case_of(SQUARE, N150, replace(plan, b_sharing=Sharing.PARTITIONED))).broken
    assert finding.name == "b_sharing"


def test_padding_that_is_never_zeroed_costs_nothing():
    def time_ns(k, a_memory):
        shards = {"a_memory": a_memory, "a_shard_grid": "6x8"} if a_memory.endswith("sharded") else {}
        workload = Workload(m=224, k=k, n=64, batch=96, b_batched=True, b_memory="l1_interleaved", **shards)
        plan = complete_plan(workload, N150, {"family": "reuse", "in0_block_w": 7})
        return kernel_ns(case_of(workload, N150, plan), SHIPPED)

    assert time_ns(197, "l1_height_sharded") == time_ns(224, "l1_height_sharded")
    assert time_ns(197, "dram_interleaved") > 1.1 * time_ns(224, "dram_interleaved")
