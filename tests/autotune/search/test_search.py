import json
import math
from itertools import cycle
from pathlib import Path
from random import Random

import optuna
import polars as pl
import pytest

from autotune import SearchSettings, run
from autotune.model.picks import Job, PickRole
from autotune.search.knobs import knob_effects
from autotune.search.matmul_search import search_matmul
from autotune.search.objective import ErrorBound, Objective
from autotune.search.scoring import undominated
from autotune.search.storage import open_storage
from autotune.search.tuning import tune
from cost_models import BOARDS, InputError, Workload
from cost_models.cycles.calibration import SHIPPED
from cost_models.evaluation import FULL_L1_CHARGE, evaluate, score
from cost_models.families import case_of
from cost_models.legality.warnings import RISK_NAMES
from cost_models.problem.releases import NEWEST
from cost_models.space.choices import choices, regions
from harness.floors import random_space

LAYERS = [
    Workload(m=2048, k=4096, n=14336, b_dtype="bfp8"),
    Workload(m=32, k=4096, n=4096),
    Workload(m=4096, k=8192, n=7168),
    Workload(m=5376, k=288, n=288),
    Workload(m=197, k=197, n=64, batch=60, b_batched=True),
]
LAYER = Workload(m=1024, k=768, n=3072)
WIDEST = {"target": "metalium", "explore": "placement,numerics", "max_error": 0.03}
SHAPE = ("--m", 1024, "--k", 768, "--n", 3072)


def tuned(workload=LAYER, board="n150", jobs=1, **settings):
    return tune(Job(workload=workload, board=BOARDS[board]), SearchSettings(**settings), SHIPPED, jobs=jobs)


def searched(workload, board, **flags):
    settings, bound = SearchSettings(**flags), ErrorBound(present_error=0, max_error=0.03)
    objective = Objective(calibration=SHIPPED, risk_weight=1, bound=bound, allowed_risks=RISK_NAMES)
    return search_matmul(regions(workload, board, settings.limits()), objective, settings)


def ranked_ns(trials):
    return min((trial.pick.ranked_ns for trial in trials if trial.pick.within_bound), default=math.inf)


def shown(tuning):
    return [[each.cells for each in tuning.having(role)] for role in (PickRole.BEST, PickRole.FAMILY_BEST)]


@pytest.mark.parametrize(
    ("workload", "board"), list(zip(LAYERS, cycle(["n150", "p150"]))), ids=lambda each: getattr(each, "shape", each)
)
def test_a_proven_answer_is_that_of_exhaustive(workload, board):
    found, reference = tuned(workload, board), tuned(workload, board, exhaustive=True)
    assert found.searched.proven and found.searched.exhausted
    assert len(found.searched.trials) < len(reference.searched.trials) or workload.b_batched
    assert shown(found) == shown(reference)
    ours, theirs = ([pick.ranked_ns for pick in each.having(PickRole.RUNNER_UP)] for each in (found, reference))
    assert ours == theirs


@pytest.mark.slow
@pytest.mark.parametrize(
    "workload",
    [Workload(m=32, k=2048, n=640, b_dtype="bfp8"), Workload(m=256, k=96, n=128, batch=12, b_batched=True)],
    ids=lambda workload: workload.shape,
)
def test_fifty_trials_find_the_winner_and_the_front_that_random_ones_miss(workload):
    board = BOARDS["p150"].with_overrides(device_grid="4x3")
    flags = WIDEST | {"explore": "numerics"}
    everything = searched(workload, board, exhaustive=True, **flags).trials
    front = list(undominated(pick for trial in everything for pick in trial.picks))

    def losses(trials):
        picks = [pick for trial in trials for pick in trial.picks]
        times = [min((p.ranked_ns for p in picks if p.error <= 1.05 * each.error), default=math.inf) for each in front]
        behind = [min(ns / each.ranked_ns - 1, 1) for ns, each in zip(times, front, strict=True)]
        return ranked_ns(trials) / ranked_ns(everything) - 1, sum(behind) / len(behind)

    ours, lucky = (searched(workload, board, budget=50, sampler=name, **flags) for name in ("guided", "random"))
    assert len(ours.trials) == 50 < len(everything) / 10
    assert max(losses(ours.trials)) < 0.03 and losses(ours.trials)[0] < 0.01
    assert max(losses(lucky.trials)) > 0.1


@pytest.mark.slow
def test_the_widest_search_finds_a_split_of_k_that_few_of_its_choices_come_near():
    workload = Workload(m=512, k=14336, n=4096, b_dtype="bfp8", fidelity="LoFi")
    found = searched(workload, BOARDS["n150"], budget=50, **WIDEST).trials
    assert min(found, key=lambda trial: ranked_ns([trial])).plan.k_splits > 1
    assert ranked_ns(found) < ranked_ns(searched(workload, BOARDS["n150"]).trials) / 1.2


def test_a_short_budget_is_spent_in_full_on_different_choices_and_proves_nothing():
    found = tuned(budget=60, target="metalium").searched
    assert len({str(trial.choice.parameters) for trial in found.trials}) == len(found.trials) == 60
    assert not found.proven and not found.exhausted


@pytest.mark.slow
def test_the_parameters_tell_every_choice_from_every_other():
    random = Random(1)
    for space, _ in (random_space(random) for _ in range(12)):
        numbers = random.sample(range(len(space)), min(len(space), 300))
        trials = [
            optuna.trial.create_trial(params=space.parameters(at), distributions=space.distributions, value=1)
            for at in numbers
        ]
        assert space.choices_of(trials) == numbers


@pytest.mark.parametrize("workload", LAYERS, ids=lambda workload: workload.shape)
def test_even_one_trial_never_loses_to_the_default(workload):
    tuning = tuned(workload, budget=1)
    assert tuning.best.predicted_ns <= tuning.default.predicted_ns


@pytest.mark.slow
def test_the_trials_depend_on_the_seed_and_not_on_the_jobs():
    flags = {"budget": 600, "target": "metalium", "explore": "placement"}  # whose last rounds take several tasks
    one, two = (tuned(LAYERS[1], jobs=jobs, **flags).searched.trials for jobs in (1, 2))
    assert one == two
    assert one[:40] != tuned(LAYERS[1], seed=1, **flags | {"budget": 40}).searched.trials


def test_the_search_scores_a_plan_as_explain_does():
    for trial in tuned(budget=40).searched.trials:
        evaluation = evaluate(case_of(LAYER, BOARDS["n150"], trial.plan), SHIPPED)
        assert evaluation.usable
        assert evaluation.predicted_ns == pytest.approx(trial.predicted_ns, rel=1e-5)


def test_with_no_charge_and_no_bound_exhaustive_finds_the_least_of_all_scores():
    workload, board = Workload(m=256, k=256, n=512), BOARDS["n150"]
    space = choices(workload, board, SearchSettings().limits())
    least = min(score(choice.case(plans), SHIPPED).min() for choice in space for plans in choice.plans())
    trials = tuned(workload, exhaustive=True, risk=0, max_error=1, allow=RISK_NAMES).searched.trials
    assert least <= ranked_ns(trials) <= least * (1 + FULL_L1_CHARGE)


@pytest.mark.slow
@pytest.mark.parametrize("storage", ["study.log", "sqlite:///study.db"])
def test_a_stored_study_holds_the_trials_and_a_larger_budget_goes_on_from_them(cli, storage):
    def trials_after(budget, *flags):
        done = cli("run", *SHAPE, "--explore", "placement,numerics", "--storage", storage, "--budget", budget, *flags)
        assert done.exit_code == 0
        return pl.read_parquet("autotune-results/trials.parquet")

    first, second = trials_after(10), trials_after(24)
    assert second.height == 24 and second.head(10).equals(first)
    with open_storage(storage) as opened:
        (name,) = optuna.get_all_study_names(opened)
        study = optuna.load_study(study_name=name, storage=opened)
        stored = study.trials
        assert study.metric_names == ["time_ns", "error"]
    for trial, row in zip(stored, second.iter_rows(named=True), strict=True):
        assert trial.values == [row["ranked_ns"], row["predicted_error"]]
        assert (trial.constraints["error"] <= 0) == row["within_bound"]
        named = trial.params.keys() & row.keys()
        assert named >= {"family", "grid_x", "a_sharing", "buffer_depth", "k_splits", "a_memory", "fidelity"}
        assert all(trial.params[name] == row[name] for name in named)

    assert trials_after(4, "--max-error", 0.2).height == 4  # another bound is another study
    assert storage not in Path("autotune-results/result.json").read_text()


@pytest.mark.slow
def test_any_optuna_sampler_drives_the_search_and_is_named_in_the_result(cli):
    class Counting(optuna.samplers.RandomSampler):
        heard = 0

        def after_trial(self, *_):
            self.heard += 1

    sampler = Counting(seed=0)
    assert run(LAYER, search=SearchSettings(budget=12), sampler=sampler).to_json()["search"]["sampler"] == "Counting"
    assert sampler.heard == 12
    for name, proven in (("guided", True), ("nsga2", False)):
        printed = json.loads(cli("run", *SHAPE, "--sampler", name, "--budget", 500 if proven else 9, "--json").stdout)
        assert (printed["search"]["sampler"], printed["search"]["proven"]) == (name, proven)
        assert pl.read_parquet("autotune-results/best.parquet")["proven"].item() == proven


def test_a_knobs_effect_is_the_best_time_with_each_value_however_often_it_was_tried():
    trials = pl.DataFrame(
        [
            ("reuse", 1, 2, 100.0, 0.0, 1),
            *[("reuse", 2, 2, 900.0, 0.0, 1)] * 20,
            ("minimal", 2, 2, 100.0, 50.0, 1),
            ("minimal", 1, 2, 10.0, 0.0, 0),
            ("custom", 1, 2, 400.0, 0.0, 1),
        ],
        schema=["family", "k_splits", "buffer_depth", "predicted_ns", "move_ns", "within_bound"],
        orient="row",
    )
    effects = knob_effects(trials)
    assert [(each.name, each.next_ratio, each.worst_ratio) for each in effects] == [
        ("family", 1.5, 4),
        ("k_splits", 1.5, 1.5),
    ]
    assert effects[0].values == (("reuse", 100, 21), ("minimal", 150, 1), ("custom", 400, 1))


def test_limits_bind_every_plan_shown():
    tuning = tuned(families="mcast_2d,mcast_1d_in0", max_cores=24, max_subblock_tiles=2)
    roles = (PickRole.BEST, PickRole.RUNNER_UP, PickRole.FAMILY_BEST, PickRole.FRONT)
    for each in (tuning.evaluations[pick] for role in roles for pick in tuning.having(role)):
        assert each.plan.family in ("mcast_2d", "mcast_1d_in0")
        assert each.cores <= 24
        assert each.plan.subblock_h * each.plan.subblock_w <= 2


def test_the_front_trades_time_for_l1():
    tuning = tuned()
    front = sorted((each.predicted_ns, each.cells["buffer_bytes"]) for each in tuning.having(PickRole.FRONT))
    times, sizes = zip(*front, strict=True)
    assert len(times) > 3
    assert times[0] == pytest.approx(tuning.best.predicted_ns, rel=0.03)
    assert list(sizes) == sorted(set(sizes), reverse=True)


def test_prime_tile_counts_get_plans_nearly_as_efficient_as_round_ones():
    board = BOARDS["n150"].with_overrides(ttnn_version=NEWEST)
    prime, round_ = (searched(Workload(m=side, k=side, n=side), board).trials for side in (127 * 32, 4096))
    assert ranked_ns(prime) < 1.25 * ranked_ns(round_)


@pytest.mark.parametrize(
    "settings",
    [{"budget": 0}, {"budget": 10**9}, {"seed": -1}, {"target": "cuda"}, {"families": "nope"}, {"max_cores": 0},
     {"explore": "fidelity"}, {"budget": math.inf}, {"risk": -1}, {"max_error": 2}, {"min_pcc": math.nan},
     {"throttle_level": 6}, {"sampler": "gp"}, {"sampler": 3}, {"sampler": "tpe", "exhaustive": True}],
)  # fmt: skip
def test_bad_settings_name_the_setting(settings):
    with pytest.raises(InputError, match=next(iter(settings)).replace("_", ".")):
        SearchSettings(**settings)
