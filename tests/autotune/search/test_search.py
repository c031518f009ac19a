import math
from itertools import cycle
from random import Random
from statistics import fmean

import pytest

from autotune import SearchSettings
from autotune.search.tuning import tune
from cost_models import BOARDS, InputError, Workload
from cost_models.cycles.calibration import SHIPPED
from cost_models.evaluation import FULL_L1_CHARGE, evaluate, score
from cost_models.families import case_of
from cost_models.space.choices import choices, regions
from cost_models.space.limits import Limits

LAYERS = [
    Workload(m=2048, k=4096, n=14336, b_dtype="bfp8"),
    Workload(m=32, k=4096, n=4096),
    Workload(m=4096, k=8192, n=7168),
    Workload(m=5376, k=288, n=288),
    Workload(m=197, k=197, n=64, batch=60, b_batched=True),
]
LAYER = Workload(m=1024, k=768, n=3072)


def tuned(workload=LAYER, board="n150", jobs=1, **settings):
    return tune(workload, BOARDS[board], SearchSettings(**settings), SHIPPED, jobs=jobs)


def ranked_ns(trials):
    return min(trial.pick.ranked_ns for trial in trials if trial.pick and trial.pick.within_bound)


@pytest.mark.parametrize(("workload", "board"), list(zip(LAYERS, cycle(["n150", "p150"]))), ids=str)
def test_pruning_leaves_the_answers_of_exhaustive(workload, board):
    found, reference = tuned(workload, board, budget=1000), tuned(workload, board, exhaustive=True)
    assert found.exhausted and found.choices == reference.choices
    assert found.plans_scored < reference.plans_scored or workload.b_batched  # no floor rules those out
    assert (found.family_bests, found.runners_up) == (reference.family_bests, reference.runners_up)


@pytest.mark.parametrize("workload", [LAYERS[1], LAYERS[3]], ids=lambda workload: workload.shape)
def test_no_plan_is_faster_than_its_choices_floor(workload):
    limits, random = Limits(target="metalium", explore="placement,numerics"), Random(0)
    for region in random.sample(regions(workload, BOARDS["p150"], limits), 40):
        number = int(region.math_ns.argmin())
        choice = region.choice(number)
        assert all(score(choice.case(plans), SHIPPED).min() >= region.floors_ns[number] for plans in choice.plans())


def test_a_twentieth_of_the_space_comes_nearer_the_best_than_random_choices_do():
    board, ours, lucky = BOARDS["n150"].with_overrides(device_grid="5x4"), [], []
    for workload in (LAYER, LAYERS[1], LAYERS[3]):
        everything = tune(workload, board, SearchSettings(target="metalium", exhaustive=True), SHIPPED).trials
        budget, best_ns = len(everything) // 20, ranked_ns(everything)
        found = tune(workload, board, SearchSettings(target="metalium", budget=budget), SHIPPED)
        ours.append(ranked_ns(found.trials) / best_ns - 1)
        lucky.append(fmean(ranked_ns(Random(seed).sample(everything, budget)) / best_ns - 1 for seed in range(20)))
    assert max(ours) < 0.01
    assert fmean(ours) < fmean(lucky) / 3


def test_with_all_freed_a_tenth_of_the_space_finds_a_winner_that_needs_other_numerics_and_layouts():
    workload, board = Workload(m=32, k=2048, n=640, b_dtype="bfp8"), BOARDS["p150"].with_overrides(device_grid="8x4")
    freed = {"explore": "placement,numerics", "max_error": 0.03}
    everything = tune(workload, board, SearchSettings(exhaustive=True, **freed), SHIPPED)
    found = tune(workload, board, SearchSettings(budget=everything.choices // 10, **freed), SHIPPED)
    assert everything.best.workload.fidelity != workload.fidelity
    assert ranked_ns(found.trials) < 1.03 * ranked_ns(everything.trials)


@pytest.mark.parametrize("seed", [0, 1])
def test_the_widest_search_finds_a_split_of_k_that_few_of_its_choices_come_near(seed):
    workload = Workload(m=512, k=14336, n=4096, b_dtype="bfp8", fidelity="LoFi")
    found = tuned(workload, target="metalium", explore="placement,numerics", max_error=0.03, seed=seed)
    assert found.best.plan.k_splits == 4
    assert ranked_ns(found.trials) < ranked_ns(tuned(workload, max_error=0.03).trials) / 1.4


@pytest.mark.parametrize("target", ["ttnn", "metalium"])
def test_a_budget_is_spent_in_full_and_no_choice_is_tried_twice(target):
    tuning = tuned(budget=60, target=target)
    assert len({str(trial.choice.parameters) for trial in tuning.trials}) == len(tuning.trials) == 60
    assert not tuning.exhausted


@pytest.mark.parametrize("workload", LAYERS, ids=lambda workload: workload.shape)
def test_even_one_trial_never_loses_to_the_default(workload):
    tuning = tuned(workload, budget=1)
    assert tuning.best.predicted_ns <= tuning.default.predicted_ns


def test_the_trials_depend_on_the_seed_and_not_on_the_jobs():
    one, two, reseeded = tuned(budget=40), tuned(budget=40, jobs=2), tuned(budget=40, seed=1)
    assert one.trials == two.trials
    assert one.trials != reseeded.trials


def test_the_search_scores_a_plan_as_explain_does():
    for trial in (trial for trial in tuned(budget=40).trials if trial.pick):
        evaluation = evaluate(case_of(LAYER, BOARDS["n150"], trial.plan), SHIPPED)
        assert evaluation.usable
        assert evaluation.predicted_ns == pytest.approx(trial.predicted_ns, rel=1e-5)


def test_with_no_charge_and_no_bound_exhaustive_finds_the_least_of_all_scores():
    workload, board = Workload(m=256, k=256, n=512), BOARDS["n150"]
    space = choices(workload, board, SearchSettings().limits())
    least = min(score(choice.case(plans), SHIPPED).min() for choice in space for plans in choice.plans())
    found = tuned(workload, exhaustive=True, risk=0, max_error=1).best.predicted_ns
    assert least <= found <= least * (1 + FULL_L1_CHARGE)


def test_limits_bind_every_plan_shown():
    tuning = tuned(families="mcast_2d,mcast_1d_in0", max_cores=24, max_subblock_tiles=2)
    for each in (tuning.best, *tuning.runners_up, *tuning.family_bests, *tuning.front):
        assert each.plan.family in ("mcast_2d", "mcast_1d_in0")
        assert each.cores <= 24
        assert each.plan.subblock_h * each.plan.subblock_w <= 2


def test_the_front_trades_time_for_l1():
    tuning = tuned()
    times, sizes = zip(*((each.predicted_ns, each.buffer_bytes) for each in tuning.front), strict=True)
    assert len(times) > 3
    assert times[0] == pytest.approx(tuning.best.predicted_ns, rel=0.03)
    assert list(times) == sorted(times)
    assert list(sizes) == sorted(set(sizes), reverse=True)


def test_prime_tile_counts_get_plans_nearly_as_efficient_as_round_ones():
    prime, round_ = tuned(Workload(m=127 * 32, k=127 * 32, n=127 * 32)), tuned(Workload(m=4096, k=4096, n=4096))
    assert prime.best.predicted_ns < 1.25 * round_.best.predicted_ns


@pytest.mark.parametrize(
    "settings",
    [{"budget": 0}, {"budget": 10**9}, {"seed": -1}, {"target": "cuda"}, {"families": "nope"}, {"max_cores": 0},
     {"explore": "fidelity"}, {"budget": math.inf}, {"risk": -1}, {"max_error": 2}, {"min_pcc": math.nan},
     {"throttle_level": 6}],
)  # fmt: skip
def test_bad_settings_name_the_setting(settings):
    with pytest.raises(InputError, match=next(iter(settings)).replace("_", ".")):
        SearchSettings(**settings)
