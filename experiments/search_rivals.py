"""Other people's search strategies, with their own defaults, on our space and our model. Part of `search_quality.py`.

They see the choices' parameters and the times that they pay a trial for, but no prior and no floor. Each gets the one
objective that it is judged by: the time within the bound on error.
"""

import warnings
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from random import seed as seed_python

import numpy as np
import optuna

from autotune.search.loop import Evaluator, Proposal, search
from autotune.search.space import Space
from autotune.search.storage import quiet_optuna

KERNEL_TUNER_STRATEGIES = ("genetic_algorithm", "diff_evo", "simulated_annealing")
IDLE_PROPOSALS = 20  # for each trial of the budget: a strategy that only repeats itself is then stopped

Strategy = Callable[[Space, Evaluator, int, int], list[int]]  # with a budget and a seed, the choices that it scored


def by_optuna(sampler: type[optuna.samplers.BaseSampler]) -> Strategy:
    def run(space: Space, evaluate: Evaluator, budget: int, seed: int) -> list[int]:
        with quiet_optuna(), warnings.catch_warnings(action="ignore"):
            return search(space, evaluate, optuna.create_study(sampler=sampler(seed=seed)), budget).trials

    return run


class KernelTuner:
    """Kernel Tuner's own search space and strategies. Our cost model stands where its runner compiles a kernel."""

    def __init__(self, space: Space) -> None:
        from kernel_tuner.searchspace import Searchspace

        knobs = {name: knob for name, knob in space.knobs.items() if len(knob.values) > 1}
        is_size = {name: isinstance(space.distributions[name], optuna.distributions.IntDistribution) for name in knobs}
        values = {name: list(knob.values if is_size[name] else range(len(knob.values))) for name, knob in knobs.items()}
        configs = np.column_stack([np.take(values[name], knob.places) for name, knob in knobs.items()]).tolist()
        cache = {number: dict(zip(knobs, config, strict=True)) for number, config in enumerate(configs)}
        self._searchspace = Searchspace(None, None, None, from_cache={"tune_params": values, "cache": cache})
        self._numbers = {config: number for number, config in enumerate(self._searchspace.list)}

    def strategy(self, name: str) -> Strategy:
        def run(_: Space, evaluate: Evaluator, budget: int, seed: int) -> list[int]:
            from kernel_tuner.interface import Options
            from kernel_tuner.util import StopCriterionReached, TuningBudget

            seed_python(seed)
            np.random.seed(seed)  # noqa: NPY002 (its strategies draw from the global state)
            options = Options(
                objective=["time"],
                objective_higher_is_better=[False],
                strategy_options=Options(max_fevals=budget),
                tune_params=self._searchspace.tune_params,
                restrictions=[],
                verbose=False,
                max_fevals=budget,
                budget=TuningBudget(max_fevals=budget),
            )
            runner = _ModelRunner(self._numbers, evaluate, budget)
            with suppress(StopCriterionReached), warnings.catch_warnings(action="ignore"):
                import_module(f"kernel_tuner.strategies.{name}").tune(self._searchspace, runner, options)
            return runner.trials[:budget]

        return run


class _ModelRunner:
    """A config that holds no plan, or that was scored before, costs no trial. One past the bound is an invalid one."""

    def __init__(self, numbers: dict[tuple[int, ...], int], evaluate: Evaluator, budget: int) -> None:
        self._numbers, self._evaluate, self._proposals_left = numbers, evaluate, IDLE_PROPOSALS * budget
        self.trials: list[int] = []

    def add_strategy_time(self, _seconds: float) -> None:
        """Time is not what is compared."""

    def available_parallelism(self) -> int:
        return 1

    def run(self, configs: list[list[int]], options: object) -> list[dict[str, object]]:
        from kernel_tuner.util import InvalidConfig, StopCriterionReached

        self._proposals_left -= max(len(configs), 1)
        if self._proposals_left < 0:
            raise StopCriterionReached("it proposes nothing new")
        rows = []
        for config in configs:
            number = self._numbers.get(tuple(config))
            (result,) = [None] if number is None else self._evaluate([Proposal(number)])
            if result and number not in self.trials:
                self.trials.append(number)
                options.budget.add_evaluations()
            outcome = {"time": result.time_ns} if result and result.excess <= 0 else {"__error__": InvalidConfig()}
            rows.append(dict(zip(options.tune_params, config, strict=True)) | outcome)
        return rows
