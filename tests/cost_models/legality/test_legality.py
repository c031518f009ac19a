import csv
from dataclasses import replace

import pytest

from autotune.tables.rows import read_row
from cost_models.defaults.completion import complete_plan
from cost_models.families import case_of
from cost_models.legality.verdict import judge, usable
from cost_models.plans.batch import Plans
from cost_models.problem.hardware import BOARDS
from cost_models.problem.workload import Workload
from cost_models.vocabulary import Sharing
from tests.hazardous_plans import HAZARDS, plan_of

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
        plans = Plans.of(plan)
        assert (not judge(case_of(workload, board, plan)).broken) == (cells["ttnn_legal"] == "1"), cells
        if cells["ttnn_legal"] == "1":
            ours = case_of(workload, board, plans).buffer_bytes
            assert ours == int(cells["ttnn_buffer_bytes"]), cells


def test_defaults_equal_ttnns(shared):
    rows = list(planned_rows(shared / "ttnn" / "defaults.csv"))
    assert len(rows) >= 120
    for cells, _, _, plan in rows:
        theirs = {name.removeprefix("ttnn_"): int(cell) for name, cell in cells.items() if name.startswith("ttnn_")}
        assert {name: getattr(plan, name) for name in theirs} == theirs, cells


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
    workload, plan = plan_of(example, N150)
    verdict = judge(case_of(workload, N150, plan))
    assert not verdict.broken
    assert [finding.name for finding in verdict.hazards] == [example.name]
    assert not usable(case_of(workload, N150, plan))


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
    assert not warnings_of(throttle_level=3)


@pytest.mark.parametrize(
    ("changes", "board", "names"),
    [
        ({"fp32_acc": True}, N150, {"fp32_erratum"}),
        ({"fp32_acc": True}, P150, set()),
        ({"k": 8192, "packer_l1_acc": False}, P150, {"long_k_accumulation"}),
        ({"k": 8192}, P150, set()),
        ({"fidelity": "LoFi"}, P150, {"truncated_weights"}),
        ({"fidelity": "LoFi", "b_dtype": "bfp4"}, P150, set()),
        ({"batch": 2, "b_batched": True, "bias": True}, P150, {"unfused"}),
        ({"a_shard_cores": 8}, P150, {"unused_shards"}),
        ({"k": 2**22}, N150, {"exceeds_dram"}),
        ({"k": 2**22}, P150, set()),
    ],
)
def test_numerics_and_size_only_warn(changes, board, names):
    assert set(warnings_of(replace(SQUARE, **changes), board, grid_x=4, grid_y=4)) == names


def test_custom_is_partitioned_exactly_where_there_is_one_consumer():
    plan = complete_plan(SQUARE, N150, {"family": "custom", "a_sharing": "chain", "b_sharing": "replicated"})
    assert not judge(case_of(SQUARE, N150, plan)).broken
    (finding,) = judge(case_of(SQUARE, N150, replace(plan, b_sharing=Sharing.PARTITIONED))).broken
    assert finding.name == "b_sharing"
