"""`--rows-up-to`: every number of rows gets a plan that the rules accept, or is left alone."""

import json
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
from cost_models.problem.hardware import BOARDS
from tests.codegen.runtime.running import run_beside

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


BATCHED_MODEL = """\
import json, ttnn, tuned_matmuls
device = ttnn.open_device(device_id=0)
def tensor(*shape, dtype=ttnn.bfloat16):
    return ttnn.allocate_tensor_on_device(ttnn.Shape(shape), dtype, ttnn.TILE_LAYOUT, device, ttnn.DRAM_MEMORY_CONFIG)
wide, small = tuned_matmuls.weight(tensor(8192, 2048, dtype=ttnn.bfloat8_b), "wide"), tensor(64, 2048)
for b in (wide, small):
    for shape in ((1, 40), (2, 1, 40), (3, 100), (32, 1, 1), (5, 128)):
        assert tuple(tuned_matmuls.matmul(tensor(*shape, b.shape[0]), b).shape) == (*shape, 2048)
tuned_matmuls.matmul(tensor(2, 129, 64), small)
open({report!r}, "w").write(json.dumps(tuned_matmuls.report()))
"""


def test_no_batch_of_covered_rows_misses_or_copies_a_converted_weight_back(toolchain, tmp_path):
    rows = [
        LAYER | {"name": "wide", "m": 32, "k": 8192, "n": 2048, "batch": 1},
        LAYER | {"name": "small", "m": 32, "k": 64, "n": 2048, "batch": 4, "b_dtype": "bf16"},
    ]
    search = autotune.SearchSettings(explore="placement")
    result = autotune.sweep(pl.DataFrame(rows), board="p150", rows_up_to=128, search=search, out=tmp_path)
    report = tmp_path / "report.json"
    files = {"tuned_matmuls.py": result.lookup_module.read_text(), "model.py": BATCHED_MODEL.format(report=str(report))}
    finished = run_beside(toolchain, files, "model.py", board=BOARDS["p150"])
    assert finished.succeeded, finished.last_lines()
    counts = json.loads(report.read_text())
    assert [each["outcome"] for each in counts["weights"]] == ["converted"] and counts["copies"] == 0
    assert [(each["batch"], each["m"]) for each in counts["misses"]] == [(2, 129)]
    assert sum(counts["kept"].values()) >= 3 and not counts["failures"]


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
