"""The model against timings from real cards, by the scorer that comes with them."""

import statistics
from dataclasses import replace

import numpy as np
import pytest

from cost_models.cycles.calibration import SHIPPED
from cost_models.fitting.samples import predicted_ns
from cost_models.fitting.solver import DOCUMENTED, fit_constants
from cost_models.fitting.validation import held_out_fits, shape_folds
from cost_models.vocabulary import Timing
from harness.rivals import gain_ratios, minimal_against_2d, range_scores
from harness.silicon import FROM_PRIORS, HeldOut, Timings, claimed_gain, estimate_of
from harness.split_k import nearest_plan, read_kernels

pytestmark = pytest.mark.slow
FOLDS = 5


@pytest.fixture(scope="module")
def timings(shared):
    return Timings(shared / "silicon")


@pytest.fixture(scope="module")
def held_out(timings):
    """A fifth of the sources is left out at a time. That is quicker than the manual's one by one, and harsher."""
    sources = sorted(set(timings.sources))
    return HeldOut.of(timings, [sources.index(source) % FOLDS for source in timings.sources])


def test_the_scores_on_unseen_sources_stay_near_the_manuals(held_out):
    scores = held_out.scores()
    assert scores["median_error"] <= 0.052
    assert scores["p90_error"] <= 0.135
    assert scores["first_pick"] >= 0.97
    assert scores["best_of_3"] >= 0.99
    assert 0.88 <= scores["coverage"] <= 0.95


def test_strong_evidence_means_smaller_errors_than_fair(held_out):
    errors = {each["evidence"]: each["p90"] for each in held_out.by_evidence()}
    assert 1.3 * errors["strong"] < errors["fair"]


def test_the_range_of_a_speed_up_holds_about_nine_in_ten(held_out):
    for same_family in (True, False):
        scores = range_scores(held_out, same_family=same_family)
        assert 0.87 < scores.held < 0.95 < scores.sure_and_real


def test_the_gain_of_a_pick_is_not_overstated(held_out):
    assert all(statistics.geometric_mean(ratios) < 1.03 for ratios in gain_ratios(held_out).values())


def test_minimal_is_never_put_far_ahead_of_a_faster_2d_config(held_out):
    duels = minimal_against_2d(held_out)
    assert len(duels) > 50
    assert min(predicted for measured, predicted in duels if measured > 1) > 0.9


def test_the_shipped_calibration_is_what_the_fit_gives(timings, held_out):
    """If this fails, run experiments/fit_model.py. Times are compared, as another BLAS may end a fit elsewhere."""
    fresh = held_out.calibration(fit_constants(timings.samples, FROM_PRIORS))
    ratios = predicted_ns(timings.samples, SHIPPED.constants) / predicted_ns(timings.samples, fresh.constants)
    assert np.quantile(np.abs(ratios - 1), 0.99) < 0.02
    assert (fresh.timed_options, fresh.backing) == (SHIPPED.timed_options, SHIPPED.backing)


def test_split_k_is_priced_near_the_kernels_that_were_timed(shared):
    samples = [nearest_plan(kernel, SHIPPED) for kernel in read_kernels(shared / "silicon")[21::4]]
    ratios = predicted_ns(samples, SHIPPED.constants) / [each.duration_ns for each in samples]
    assert np.median(np.abs(ratios - 1)) < 0.1
    assert np.median(ratios) > 0.95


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


def test_one_slow_host_does_not_bend_the_constants_of_the_device(timings):
    rows = [each for each in timings.samples if each.source == "bio_ladder_bh"][::6]
    samples = [
        replace(each, duration_ns=time_ns + 60_000, source="slow")
        if each.shape[1] > 8
        else replace(each, duration_ns=time_ns)
        for each, time_ns in zip(rows, predicted_ns(rows, SHIPPED.constants), strict=True)
    ]
    refit = fit_constants(samples, DOCUMENTED._replace(constants=SHIPPED.constants))
    on_device = [replace(each, timing=Timing.DEVICE_KERNEL) for each in rows]
    assert predicted_ns(on_device, refit) == pytest.approx(predicted_ns(on_device, SHIPPED.constants), rel=0.03)
