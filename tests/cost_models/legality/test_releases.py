"""Verdicts on each release of ttnn, against what the releases' own mock devices said."""

import csv
import subprocess
import sys
from pathlib import Path
from random import Random

import pytest

from cost_models.defaults.completion import completed_case
from cost_models.families import case_of
from cost_models.legality.verdict import judge, unsafe_releases, usable
from cost_models.problem.hardware import BOARDS
from cost_models.problem.releases import NEWEST, OLDEST, SUPPORTED, Release
from cost_models.problem.workload import Workload
from harness.mock_ttnn import RECORD, expected_summaries, recorded_case
from harness.random_cases import COMBINATIONS, good_case

CALLS = list(csv.DictReader(RECORD.read_text(encoding="utf-8").splitlines()))
RECORDED = [release for release in SUPPORTED if str(release) in CALLS[0]]
N150, P150 = BOARDS["n150"], BOARDS["p150"]
DECODE = Workload(
    m=32,
    k=4096,
    n=4096,
    a_memory="l1_width_sharded",
    a_shard_grid="8x4",
    b_memory="dram_width_sharded",
    out_memory="l1_width_sharded",
)


def on(release, workload, board=P150, **cells):
    return completed_case(workload, board.with_overrides(ttnn_version=release), cells)


def names(findings):
    return [finding.name for finding in findings]


@pytest.mark.parametrize("release", RECORDED, ids=str)
def test_verdicts_buffers_and_second_ops_are_those_recorded(release):
    assert len(CALLS) > 200 and {OLDEST, Release(0, 77), NEWEST} <= set(RECORDED)
    for cells in CALLS:
        assert cells[str(release)] in expected_summaries(recorded_case(cells, release)), cells


def test_with_no_release_named_nothing_is_usable_that_a_release_refused():
    planned = [cells for cells in CALLS if cells["family"] != "auto"]
    refused = [cells for cells in planned if any(cells[str(release)] == "refused" for release in RECORDED)]
    assert sum(cells[str(NEWEST)] != "refused" for cells in refused) >= 5
    for cells in refused:
        case = recorded_case(cells, None)
        assert not usable(case), cells
        assert {release for release in RECORDED if cells[str(release)] == "refused"} <= set(unsafe_releases(case))


@pytest.mark.slow
def test_what_suits_all_releases_fits_l1_on_each_even_when_l1_is_full():
    random = Random(0)
    for combination in COMBINATIONS:
        case = good_case(random, N150, *combination)
        spare = N150.l1_free_bytes - case.buffer_bytes - case.tensor_bytes - case.flow.scratch_bytes
        full = case_of(case.workload, N150.with_overrides(l1_reserved_bytes=int(spare)), case.plan)
        if usable(full):
            assert not any("fits_l1" in names(judge(full.on(release)).broken) for release in SUPPORTED), full


def test_a_keyword_that_came_later_is_legal_but_names_the_releases_that_lack_it():
    cells = {"family": "dram_sharded", "workers_per_bank": 2}
    verdict = judge(on(None, DECODE, **cells))
    assert not verdict.broken
    assert "refused by ttnn 0.77.0 and older" in verdict.hazards[0].message
    assert names(judge(on("0.77.0", DECODE, **cells)).broken) == ["one_worker_per_bank"]
    assert usable(on("0.78", DECODE, **cells))
    assert max(unsafe_releases(on("0.81.1", DECODE, **cells))) == Release(0, 77)


@pytest.mark.parametrize(("named", "nearest"), [("0.59.0", "0.68.0"), ("0.81.2", "0.81.1"), ("1.4", "0.81.1")])
def test_a_release_outside_the_range_has_the_nearest_ones_rules_and_a_note(named, nearest):
    outside, inside = (judge(on(each, DECODE, family="dram_sharded", workers_per_bank=2)) for each in (named, nearest))
    assert outside.broken == inside.broken
    assert nearest in dict(outside.warnings)["unsupported_release"]
    assert "unsupported_release" not in names(inside.warnings)


def test_a_relu_on_a_transposed_a_is_fused_only_where_it_cannot_clip_a():
    workload = Workload(m=256, k=256, n=256, transpose_a=True, activation="relu")
    for release, second_ops in ((None, ("activation",)), ("0.80.0", ("activation",)), ("0.81.1", ())):
        assert on(release, workload, family="mcast_2d").second_ops == second_ops
    assert not unsafe_releases(on(None, workload, family="mcast_2d"))
    assert tuple(unsafe_releases(on("0.81.1", workload, family="mcast_2d"))) == SUPPORTED[:-1]


@pytest.mark.parametrize(
    ("columns", "name"),
    [
        ({"transpose_a": True, "b_dtype": "bfp8"}, "transposed_formats"),
        ({"batch": 2, "b_batched": True, "bias": True}, "batched_bias"),
    ],
)
def test_a_fault_that_no_config_avoids_warns_until_its_release_is_named(columns, name):
    workload = Workload(m=256, k=256, n=256, **columns)
    unnamed = on(None, workload, family="mcast_2d")
    assert usable(unnamed) and name in names(judge(unnamed).warnings)
    assert SUPPORTED[0] in unsafe_releases(unnamed)
    assert not usable(on("0.68.0", workload, family="mcast_2d"))


def test_what_an_older_release_leaves_unchecked_is_a_hazard_there():
    workload, cells = Workload(m=128, k=256, n=256), {"family": "mcast_2d", "per_core_m": 7}
    assert names(judge(on("0.79.0", workload, **cells)).broken) == ["core_within_m"]
    verdict = judge(on("0.78.0", workload, **cells))
    assert (names(verdict.broken), names(verdict.hazards)) == ([], ["core_within_m"])


@pytest.mark.slow
def test_the_manuals_tables_are_those_of_the_code():
    command = [sys.executable, "-m", "experiments.legality_tables", "--check"]
    assert subprocess.run(command, cwd=Path(__file__).parents[3], check=False).returncode == 0


@pytest.mark.parametrize(
    ("out_block_h", "release", "hazards"),
    [
        (1, "0.81.1", ["block_beyond_m"]),
        (2, "0.81.1", []),
        (2, "0.71.2", []),
        (2, "0.70.1", ["rows_beyond_m"]),
        (2, None, ["rows_beyond_m"]),
    ],
)
def test_rows_below_m_are_a_hazard_where_they_are_written(out_block_h, release, hazards):
    cells = {"family": "mcast_1d_in0", "grid_x": 2, "grid_y": 1, "per_core_m": 2, "out_block_h": out_block_h}
    verdict = judge(on(release, Workload(m=32, k=32, n=384), **cells))
    assert (names(verdict.broken), names(verdict.hazards)) == ([], hazards)
