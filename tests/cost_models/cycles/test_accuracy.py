"""The model against timings from real cards, by the scorer that comes with them."""

import statistics
from dataclasses import replace

import numpy as np
import pytest

from cost_models.cycles.calibration import SHIPPED
from cost_models.fitting.samples import predicted_ns
from cost_models.fitting.solver import DOCUMENTED, fit_constants
from cost_models.fitting.validation import calibration_of, held_out_fits, shape_folds
from experiments.accuracy_scores import HeldOut, Timings, estimate_of
from experiments.fit_model import claimed_gain
from experiments.pages import ROOT
from experiments.split_k import nearest_plan, read_kernels


@pytest.fixture(scope="module")
def timings(shared):
    return Timings(shared / "silicon")


@pytest.fixture(scope="module")
def held_out(timings):
    """With the folds that the shipped intervals come from."""
    return HeldOut.of(timings, shape_folds(timings.samples, 0))


def test_the_scores_on_unseen_shapes_stay_where_the_manual_has_them(held_out):
    scores = held_out.scores()
    assert scores["median_error"] <= 0.048
    assert scores["p90_error"] <= 0.135
    assert scores["first_pick"] >= 0.975
    assert scores["worst_first_pick"] >= 0.85
    assert scores["best_of_3"] >= 0.993
    assert 0.88 <= scores["coverage"] <= 0.92


def test_the_range_of_a_speed_up_holds_about_nine_in_ten(held_out):
    assert all(0.85 < held_out.speedup_coverage(same_family=same) < 0.95 for same in (True, False))


def test_the_shipped_calibration_is_what_the_fit_gives(timings, held_out):
    """If this fails, run experiments/fit_model.py. Times are compared, as another BLAS may end a fit elsewhere."""
    fresh = calibration_of(timings.samples, fit_constants(timings.samples, DOCUMENTED), held_out.times_ns)
    known = [each for each in timings.samples if not each.case.second_ops]
    ratios = predicted_ns(known, SHIPPED.constants) / predicted_ns(known, fresh.constants)
    assert np.quantile(np.abs(ratios - 1), 0.99) < 0.02
    assert (fresh.timed_options, fresh.backing) == (SHIPPED.timed_options, SHIPPED.backing)
    for pair, evidence in fresh.evidence.items():
        assert vars(SHIPPED.evidence[pair]) == pytest.approx(vars(evidence), abs=0.03)


def test_split_k_is_priced_near_the_kernels_that_were_timed(shared):
    samples = [nearest_plan(kernel, SHIPPED) for kernel in read_kernels(shared / "silicon")[21::4]]
    ratios = predicted_ns(samples, SHIPPED.constants) / [each.duration_ns for each in samples]
    assert np.median(np.abs(ratios - 1)) < 0.1
    assert np.median(ratios) > 0.95


def test_the_accuracy_page_is_of_the_shipped_calibration():
    assert SHIPPED.identity in (ROOT / "docs/accuracy.md").read_text(encoding="utf-8")


def test_the_search_finds_little_to_gain_on_the_winners_of_real_sweeps(timings):
    gains = [claimed_gain(winner, SHIPPED) for winner in timings.sweep_winners()[::4]]
    assert len(gains) > 12
    assert statistics.median(gains) <= 0.1


def test_the_fit_prices_a_row_as_predict_does(timings):
    samples = timings.samples[::3]
    one_by_one = [estimate_of(each, SHIPPED).predicted_ns for each in samples]
    assert predicted_ns(samples, SHIPPED.constants) == pytest.approx(one_by_one)


def test_a_fold_is_predicted_without_sight_of_its_shapes(timings):
    samples = timings.samples[::10]
    folds = list(held_out_fits(samples, shape_folds(samples, 0), DOCUMENTED))
    assert sorted(place for places, _ in folds for place in places) == list(range(len(samples)))
    places, constants = folds[0]
    shapes = {samples[place].shape for place in places}
    slowed = [replace(each, duration_ns=3 * each.duration_ns) if each.shape in shapes else each for each in samples]
    assert next(held_out_fits(slowed, shape_folds(slowed, 0), DOCUMENTED)) == (places, constants)
