"""`--rows-up-to`: every number of rows gets a plan that the rules accept, or is left alone."""

from dataclasses import replace

import polars as pl
import pytest

import autotune
from autotune.results.decisions import read_decisions
from autotune.tuning.entries import served_by
from autotune.tuning.measuring.revising import _as_given
from cost_models.cycles.calibration import SHIPPED
from cost_models.evaluation import evaluate, evaluate_default
from cost_models.families import case_of
from cost_models.legality.warnings import risks

pytestmark = pytest.mark.slow
MOST_ROWS = 640
LAYER = {"name": "up", "m": 256, "k": 2048, "n": 4096, "b_dtype": "bfp8", "ttnn_version": "0.81.1"}
GUARD = {"family": "mcast_2d", "grid_x": 8, "grid_y": 4, "per_core_m": 2, "per_core_n": 16, "in0_block_w": 1}


def decided(row, folder, **options):
    autotune.sweep(pl.DataFrame([row]), rows_up_to=MOST_ROWS, out=folder, **options)
    [decision] = read_decisions(folder)
    return decision


def served(decision, *, converted=False):
    """For each number of rows: its range, and the evaluation of that range's plan there."""
    ranges = [each for each in decision.ranges if bool(each.pick and each.pick.storage) == converted]
    for rows in range(1, MOST_ROWS + 1, 32):
        found = next(each for each in ranges if rows in each.rows)
        case = found.pick and found.pick.case
        moved = case and case_of(replace(case.workload, m=rows), case.board, case.plan, replace(case.given, m=rows))
        yield rows, found, moved and evaluate(moved, SHIPPED)


def test_each_plan_is_usable_gains_and_adds_no_risk_at_every_count_of_its_range(tmp_path):
    decision = decided(LAYER | {"l1_reserved_bytes": 900_000}, tmp_path)
    job, tuned = decision.calls.job, [each for each in served(decision) if each[2]]
    assert len(tuned) > MOST_ROWS / 64 and len(decision.ranges) < len(tuned)
    for rows, found, evaluation in tuned:
        default = evaluate_default(replace(job.workload, m=rows), job.board, SHIPPED)
        assert evaluation.usable and evaluation.board.l1_reserved_bytes == 900_000 and not evaluation.case.moves
        assert not found.replaces_configs  # no hand-written one was seen to lose
        if default:
            assert set(risks(evaluation.case)) <= set(risks(default.case))
            assert evaluation.predicted_ns * 1.02 <= default.predicted_ns


def test_a_config_that_lost_is_replaced_within_its_guard_and_a_kept_one_never(tmp_path):
    decision = decided(LAYER | GUARD, tmp_path)
    assert decision.pick and all(found.replaces_configs and each.cores <= 48 for _, found, each in served(decision))
    assert not any(each for _, _, each in served(decided(LAYER | GUARD, tmp_path, keep="up")))


def test_a_converted_weight_has_a_plan_for_every_count(tmp_path):
    row = LAYER | {"board": "p150", "m": 32, "k": 14336}
    decision = decided(row, tmp_path, search=autotune.SearchSettings(explore="placement"))
    assert decision.pick.storage
    for _, found, evaluation in served(decision, converted=True):
        assert evaluation.usable and found.pick.storage == decision.pick.storage and found.replaces_configs
        assert evaluation.move_ns == 0
    after_failing_on_a_card = _as_given(decision)
    assert not any(each.entry.weight_names for each in served_by([after_failing_on_a_card]))


def test_calls_whose_rows_cannot_vary_are_named(tmp_path):
    row = {"m": 64, "k": 64, "n": 64, "batch": 4, "b_batched": 1}
    assert any(
        "does not cover 1" in note for note in autotune.sweep(pl.DataFrame([row]), rows_up_to=64, out=tmp_path).notes
    )


def test_a_call_that_stays_at_its_own_count_is_covered_too_and_says_so(tmp_path):
    rows = [LAYER | {"k": 64, "n": 2048}, LAYER | {"name": "short", "m": 32, "k": 64, "n": 2048}]
    autotune.sweep(pl.DataFrame(rows), rows_up_to=MOST_ROWS, out=tmp_path)
    first, second = read_decisions(tmp_path)
    assert first.ranges and not second.ranges and not second.pick
    assert second.is_covered and "at other numbers of rows" in (tmp_path / "changes.md").read_text()
