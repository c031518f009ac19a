"""The loop and the samplers, on a space whose times come from a formula."""

import math
import warnings
from itertools import product

import numpy as np
import optuna
import pytest
from optuna.trial import TrialState

from autotune.search.guided import GuidedSampler
from autotune.search.loop import TrialResult, search, timed_by
from autotune.search.settings import SamplerName, SearchSettings
from autotune.search.space import ListedSpace
from autotune.search.storage import open_storage
from autotune.search.studies import new_study
from cost_models.errors import InputError

ROWS = [
    {"family": family, "grid_x": x, "grid_y": y}
    for family, x, y in product("abcd", range(1, 9), range(1, 9))
    if x * y % 5  # so a sampler can ask for a point that is no choice
]
PRIORS_NS = np.array([100 + 1000 / (row["grid_x"] * row["grid_y"]) for row in ROWS])
TIMES_NS = PRIORS_NS * [(0.8 if row["family"] == "c" else 1) * (1 + row["grid_x"] / 8) for row in ROWS]
BEST = int(TIMES_NS.argmin())
TIMED = timed_by(lambda choice: float(TIMES_NS[choice]))


def searched(budget, sampler=SamplerName.GUIDED, evaluate=TIMED, storage=None, **options):
    space = ListedSpace(ROWS, prior_ns=PRIORS_NS, **options)
    study = new_study(space, sampler, storage=storage)
    return search(space, evaluate, study, budget), study


with warnings.catch_warnings(action="ignore"):  # that it is experimental
    BRUTE_FORCE = optuna.samplers.BruteForceSampler(seed=0)  # which reads the parameters that a trial has so far


class Stubborn(optuna.samplers.RandomSampler):
    """Always asks for the same point, which is no choice."""

    def sample_independent(self, study, trial, name, distribution):
        return {"family": "b", "grid_x": 5, "grid_y": 8}[name]


@pytest.mark.parametrize("sampler", [*SamplerName, Stubborn(), BRUTE_FORCE], ids=str)
def test_each_trial_of_the_study_is_another_choice_with_its_own_time(sampler):
    history, study = searched(30, sampler)
    assert len(set(history.trials)) == 30
    assert [(trial.params, trial.value) for trial in study.trials] == [
        (ROWS[at], TIMES_NS[at]) for at in history.trials
    ]
    assert not history.is_proven


def test_a_grid_sampler_is_refused_with_what_to_use_instead():
    with pytest.raises(InputError, match=r"GridSampler.*exhaustive=True"):
        SearchSettings().with_sampler(optuna.samplers.GridSampler({"family": ["mcast_2d"]}))


def test_a_proposal_goes_to_the_nearest_choice_that_is_untried_and_legal(monkeypatch):
    monkeypatch.setattr(ListedSpace, "is_legal", lambda _, choice: ROWS[choice]["grid_y"] != 8)
    history, _ = searched(2, Stubborn())
    assert [tuple(ROWS[at].values()) for at in history.trials] == [("b", 6, 7), ("b", 4, 7)]


@pytest.mark.parametrize("sampler", [SamplerName.GUIDED, SamplerName.RANDOM])
def test_a_budget_beyond_the_space_tries_all_of_it(sampler):
    history, _ = searched(1000, sampler)
    assert sorted(history.trials) == list(range(len(ROWS))) and history.is_proven


def test_our_sampler_learns_where_the_prior_is_wrong():
    assert list(np.argsort(PRIORS_NS, kind="stable")).index(BEST) > 50
    history, _ = searched(30)
    assert history.best == BEST


def test_floors_end_a_search_early_and_prove_its_answer():
    history, _ = searched(60, floor_ns=0.9 * TIMES_NS)
    assert (history.best, history.is_proven) == (BEST, True)
    assert set(np.flatnonzero(TIMES_NS[BEST] > 0.9 * TIMES_NS)) <= set(history.trials) and len(history.trials) < 60


def test_a_choice_that_holds_nothing_costs_no_budget_and_leaves_no_trial():
    evaluate = timed_by(lambda choice: None if ROWS[choice]["family"] in "ab" else float(TIMES_NS[choice]))
    history, study = searched(20, evaluate=evaluate)
    assert history.dropped and [trial.params["family"] in "cd" for trial in study.trials] == [True] * 20


def test_the_bound_is_a_constraint_that_the_winner_keeps():
    def evaluate(proposals):
        for each in proposals:
            yield TrialResult(time_ns=TIMES_NS[each.choice], excess=1 if ROWS[each.choice]["family"] == "c" else -1)

    history, study = searched(None, evaluate=evaluate)
    assert ROWS[history.best]["family"] != "c"
    assert all((trial.constraints["error"] > 0) == (trial.params["family"] == "c") for trial in study.trials)


@pytest.mark.parametrize("sampler", [SamplerName.GUIDED, SamplerName.TPE])
def test_an_interrupted_study_keeps_its_trials_and_goes_on(tmp_path, sampler):
    evaluated = []

    def time_ns(choice):
        evaluated.append(choice)
        if len(evaluated) == 6:
            raise KeyboardInterrupt
        return float(TIMES_NS[choice])

    with open_storage(tmp_path / "study.log") as storage, pytest.raises(KeyboardInterrupt):
        searched(10, sampler, timed_by(time_ns), storage)
    with open_storage(tmp_path / "study.log") as storage:
        history, study = searched(12, sampler, timed_by(time_ns), storage)
        assert not study.get_trials(states=[TrialState.RUNNING])
    assert history.trials == evaluated[:5] + evaluated[6:] and len(set(history.trials)) == 12


def test_our_sampler_also_serves_a_study_that_optuna_drives():
    space = ListedSpace(ROWS, prior_ns=PRIORS_NS)
    study = new_study(space, GuidedSampler(space))

    def objective(trial):
        family = trial.suggest_categorical("family", list("abcd"))
        grid = {name: trial.suggest_int(name, 1, 8, log=True) for name in ("grid_x", "grid_y")}
        return TIMES_NS[ROWS.index({"family": family, **grid})]

    study.optimize(objective, n_trials=30)
    assert study.best_params == ROWS[BEST]
    assert math.isclose(study.best_value, TIMES_NS[BEST]) and len({str(each.params) for each in study.trials}) == 30
