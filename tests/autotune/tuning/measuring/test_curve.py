import pytest

from harness.held_out_groups import cases, fixed_top, geometric_mean, ours, random_search


@pytest.mark.slow
def test_a_handful_of_trials_find_the_measured_best_of_shapes_that_the_model_never_saw(shared):
    held_out = list(cases(shared / "silicon"))
    curve = geometric_mean([run for case in held_out for run in ours(case, trials=8)])
    by_chance = geometric_mean([run for case in held_out for run in random_search(case)])
    first_picks = geometric_mean([run for case in held_out for run in fixed_top(case)])[0]
    assert len(held_out) >= 38
    assert curve[0] == first_picks
    assert curve[3] >= 0.99 and curve[7] >= 0.997
    assert (curve > by_chance[:8]).all()
