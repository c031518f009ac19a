"""The formula and the emulator, against ttnn's own runs on ttsim and against each other."""

from dataclasses import replace

import numpy as np
import pytest

from autotune.tables.rows import read_row
from cost_models.families import case_of
from cost_models.numerics.formula import error_sources, predicted_error, predicted_pcc
from cost_models.problem.hardware import known_board
from cost_models.problem.workload import Workload
from cost_models.space.choices import choices
from cost_models.space.limits import Limits
from harness.rounding_runs import SAME_BITS, emulated, misses, on_normal_inputs, other_plans, recorded_runs


@pytest.fixture(scope="module")
def runs(shared):
    return recorded_runs(shared / "ttnn/numerics.csv")


def case(**cells):
    return read_row({"m": 32, "n": 1024, "family": "mcast_1d_in0"} | cells).case()


def test_the_formula_meets_ttnns_runs(runs):
    errors, pccs = np.transpose([run.accuracy for run in runs])
    off = misses([predicted_error(run.case) for run in runs], errors)
    assert len(runs) == 253 and np.median(off) < 1.03 and off.max() < 1.15
    assert misses([1 - predicted_pcc(run.case) for run in runs], 1 - pccs).max() < 1.7


def test_the_emulator_gives_ttnns_very_figures(runs):
    short = [run for run in runs if run.case.workload.m * run.case.workload.k <= 32 * 512]
    off = misses([emulated(run).error for run in short], [run.accuracy.error for run in short])
    assert len(short) > 40 and (off < SAME_BITS).mean() > 0.9 and off.max() < 1.001


def test_the_formula_follows_the_emulator_where_ttnn_was_not_run():
    plans = list(other_plans(60, k_tiles=(1, 3, 12, 40)))
    off = misses([predicted_error(each) for each in plans], [on_normal_inputs(each, 4).error for each in plans])
    assert np.median(off) < 1.05 and off.max() < 1.2


@pytest.mark.parametrize(
    ("cells", "error", "source"),
    [
        ({"k": 2048, "b_dtype": "bfp8", "in0_block_w": 32}, 0.036, "sums in DST"),
        ({"k": 1024, "out_dtype": "bfp4", "packer_l1_acc": 0, "in0_block_w": 8}, 0.37, "partial sums"),
        ({"k": 1024, "out_dtype": "bfp8", "packer_l1_acc": 0, "in0_block_w": 1}, 0.14, "partial sums"),
        ({"k": 2048, "fidelity": "LoFi", "fp32_acc": 1}, 0.026, "fidelity"),
    ],
)
def test_errors_that_were_seen_on_ttsim_and_their_sources(cells, error, source):
    assert predicted_error(case(**cells)) == pytest.approx(error, rel=0.08)
    assert next(iter(error_sources(case(**cells)))) == source


def test_a_transposed_block_float_a_is_rounded_again():
    assert 0.07 < error_sources(case(k=32, a_dtype="bfp4", transpose_a=1))["transposing A"] < 0.10  # on ttsim
    assert "transposing A" not in error_sources(case(k=32, transpose_a=1))


def test_a_converted_weight_keeps_the_error_of_its_first_format():
    widened = case(k=512)
    given = replace(widened.workload, b_dtype="bfp4")
    assert predicted_error(case_of(widened.workload, widened.board, widened.plan, given)) > 0.11


def test_old_releases_cut_fp32_sums_at_each_reload():
    cells = {"k": 8192, "fp32_acc": 1, "packer_l1_acc": 0, "in0_block_w": 1}
    assert predicted_error(case(**cells, ttnn_version="0.77.0")) < 0.006
    assert predicted_error(case(**cells, ttnn_version="0.68.0")) > 0.04


@pytest.mark.parametrize("out_dtype", ["bf16", "bfp8", "bfp4"])
def test_the_longest_sum_has_a_finite_error(out_dtype):
    longest = case(k=2**24, out_dtype=out_dtype, packer_l1_acc=0, in0_block_w=1)
    assert 0.9 < predicted_error(longest) < 30 and 0 <= predicted_pcc(longest) < 1


def test_a_batch_gives_each_plan_its_own_figures():
    workload, board = Workload(m=128, k=768, n=128, out_dtype="bfp8"), known_board("n150")
    for choice in choices(workload, board, Limits())[::5]:
        plans = next(iter(choice.plans()))
        errors = np.broadcast_to(predicted_error(choice.case(plans)), plans.shape).ravel()
        for place in range(0, plans.size, 7):
            assert errors[place] == predicted_error(choice.case(plans.plan(place)))


@pytest.mark.parametrize(("k_block", "on_ttsim"), [(8, 0.00978), (12, 0.01104)])
def test_split_k_is_not_charged_a_reload_that_its_kernels_never_do(k_block, on_ttsim):
    sliced = case(k=1506, n=64, family="custom", k_splits=3, in0_block_w=k_block)
    assert predicted_error(sliced) == pytest.approx(on_ttsim, rel=0.05)
    assert on_normal_inputs(sliced).error == pytest.approx(on_ttsim, rel=0.1)
