"""The model against timings from real cards, by the scorer that comes with them."""

import statistics
from dataclasses import replace

import numpy as np
import pytest

from cost_models.cycles import estimate
from cost_models.cycles.calibration import SHIPPED
from cost_models.families import case_of
from cost_models.fitting.samples import predicted_ns
from cost_models.fitting.validation import fit_calibration, held_out_fits
from experiments.fit_model import ROOT, Timings, claimed_gain, coverage


@pytest.fixture(scope="module")
def timings(shared):
    return Timings(shared / "silicon")


@pytest.fixture(scope="module")
def fits(timings):
    """With the folds that the shipped intervals come from, and with others."""
    return [fit_calibration(timings.samples, None, seed=seed) for seed in (0, 17)]


def test_the_cross_validated_scores_meet_their_targets(timings, fits):
    for fit in fits:
        scores = timings.scores(fit.held_out_ns)
        assert scores["median_error"] <= 0.06
        assert scores["p90_error"] <= 0.18
        assert scores["first_pick"] >= 0.97
        assert scores["best_of_3"] >= 0.99


def test_the_shipped_calibration_is_what_the_fit_gives(timings, fits):
    """If this fails, run experiments/fit_model.py. Times are compared, as another BLAS may end a fit elsewhere."""
    fresh = fits[0].calibration
    ratios = predicted_ns(timings.samples, SHIPPED.constants) / predicted_ns(timings.samples, fresh.constants)
    assert np.abs(ratios - 1).max() < 0.02
    assert (fresh.timed_options, fresh.evidence.keys()) == (SHIPPED.timed_options, SHIPPED.evidence.keys())
    for pair, evidence in fresh.evidence.items():
        assert vars(SHIPPED.evidence[pair]) == pytest.approx(vars(evidence), abs=0.03)


def test_the_accuracy_page_is_of_the_shipped_calibration():
    assert SHIPPED.identity in (ROOT / "docs/accuracy.md").read_text(encoding="utf-8")


def test_the_intervals_hold_about_nine_timings_in_ten(timings, fits):
    assert 0.85 < coverage(timings, SHIPPED, fits[1].held_out_ns) < 0.95


def test_the_search_finds_little_to_gain_on_the_winners_of_real_sweeps(timings):
    gains = [claimed_gain(winner, SHIPPED) for winner in timings.sweep_winners()]
    assert len(gains) > 50
    assert statistics.median(gains) <= 0.1


def test_the_fit_prices_a_row_as_predict_does(timings):
    samples = timings.samples[::3]
    one_by_one = [
        estimate(
            case_of(each.workload, each.board, each.plan),
            SHIPPED,
            timing=each.timing,
            calls_per_sync=each.calls_per_sync,
        )
        for each in samples
    ]
    assert predicted_ns(samples, SHIPPED.constants) == pytest.approx([each.predicted_ns for each in one_by_one])


def test_a_fold_is_predicted_without_sight_of_its_shapes(timings):
    samples = timings.samples[::10]
    folds = list(held_out_fits(samples))
    assert sorted(place for places, _ in folds for place in places) == list(range(len(samples)))
    places, constants = folds[0]
    shapes = {samples[place].shape for place in places}
    slowed = [replace(each, duration_ns=3 * each.duration_ns) if each.shape in shapes else each for each in samples]
    assert next(held_out_fits(slowed)) == (places, constants)
