from dataclasses import replace
from pathlib import Path

import polars as pl
import pytest

from autotune.tuning.measuring.timed import read_timed_plans
from cost_models.cycles.calibration import SHIPPED
from cost_models.errors import InputError
from cost_models.problem.hardware import known_board
from cost_models.problem.workload import Workload

SAMPLES = Path(__file__).resolve().parents[3] / "samples/v1"
FOLDER = SAMPLES / "half-measured"  # whose pretended card took 42, 45 and 36 µs for a call, and refused one config
WORKLOAD, N150 = Workload(m=512, k=256, n=512), known_board("n150")


def table(**columns):
    return pl.DataFrame(columns).with_columns(m=512, k=256, n=512, family=pl.lit("mcast_2d"))


def test_a_folder_and_its_ledger_give_the_same_winner_without_the_timers_overhead():
    timed = read_timed_plans([FOLDER], SHIPPED)
    assert [each.plan and each.plan.in0_block_w for each in timed] == [8, None, 4]
    assert [each.kernel_ns for each in timed] == pytest.approx([42_000, 45_000, 36_000], rel=0.06)
    assert all(each.kernel_ns < recorded for each, recorded in zip(timed, (42_200, 45_200, 36_200), strict=True))
    (winner,) = (
        each for each in read_timed_plans([FOLDER / "ledger.jsonl"], SHIPPED) if each.applies_to(WORKLOAD, N150)
    )
    assert (winner.plan, winner.kernel_ns) == (timed[2].plan, timed[2].kernel_ns)


def test_only_passes_on_a_card_count_and_repeats_give_their_median():
    rows = table(
        duration_ns=[9e3, 9e3, 9e3, None, 20e3, 21e3, 90e3],
        status=["wrong", *[None] * 5, "passed"],
        device=[None, "simulator", None, None, "0", None, "card"],
        provenance=[None, None, "modeled", None, None, "published", "measured"],
    )
    assert [each.kernel_ns for each in read_timed_plans([rows, SAMPLES / "ledger.jsonl"], SHIPPED)] == [21e3]


def test_a_time_that_only_shows_the_hosts_pace_is_left_out():
    assert not read_timed_plans([table(duration_ns=[3e3], timing=["host"], calls_per_sync=[1])], SHIPPED)


def test_a_timing_applies_to_its_own_workload_board_and_release():
    (timed,) = read_timed_plans([table(duration_ns=[2e4], ttnn_version=["0.77"])], SHIPPED)
    assert timed.applies_to(WORKLOAD, N150)
    assert timed.applies_to(WORKLOAD, N150.with_overrides(ttnn_version="0.77.0", l1_reserved_bytes=4096))
    assert not timed.applies_to(WORKLOAD, N150.with_overrides(ttnn_version="0.81.1"))
    assert not timed.applies_to(WORKLOAD, N150.with_overrides(clock_mhz=800))
    assert not timed.applies_to(WORKLOAD, known_board("p150"))
    assert not timed.applies_to(replace(WORKLOAD, fidelity="LoFi"), N150)


def test_what_holds_no_timings_or_false_ones_is_refused(tmp_path):
    edited = tmp_path / "edited"
    edited.write_text((FOLDER / "ledger.jsonl").read_text().replace("36200", "16200"))
    for source, words in (
        (SAMPLES / "run", "has no timings.csv"),
        (table(name=["up"]), "has no duration_ns"),
        (table(duration_ns=[2e4, -1]), "row 2 of the table: duration_ns is -1"),
        (edited, "line 1 of .*edited cannot be trusted"),
    ):
        with pytest.raises(InputError, match=words):
            read_timed_plans([source], SHIPPED)


def test_a_report_on_a_folder_of_timings_says_how_to_use_them(cli):
    assert f"tune again with --measured {FOLDER}" in cli("report", FOLDER).stderr


def test_a_result_with_no_winner_has_nothing_to_explain(cli):
    pl.read_parquet(FOLDER / "best.parquet").clear().write_parquet("best.parquet")
    assert "holds no config" in cli("explain", "--from", ".").stderr
