"""Which knobs matter for one workload: the best time that its trials found with each value of each.

The sampler tries good values far more often than bad ones, which misleads measures of importance that average over
trials. The best time with a value does not depend on how often it was tried. experiments/search_knobs.py compares them.
"""

from typing import Any, NamedTuple

import polars as pl

from cost_models.columns import Role, names_of
from cost_models.plans.plan import SETTING_COLUMNS
from cost_models.problem.workload import Workload

MEMORIES = ("a_memory", "b_memory", "out_memory")
NUMERICS = names_of(Workload, Role.NUMERICS)
KNOBS = ("family", "grid_x", "grid_y", "cores", *SETTING_COLUMNS, *MEMORIES, *NUMERICS, "q_chunk", "k_chunk")


class KnobValue(NamedTuple):
    value: Any
    best_ns: float  # of the trials with this value; an untried choice may be faster
    trials: int


class KnobEffect(NamedTuple):
    """A knob, and the values that were tried, fastest first."""

    name: str
    values: tuple[KnobValue, ...]

    @property
    def next_ratio(self) -> float:
        """How many times as long the best plan takes that does without the best value."""
        return self.values[1].best_ns / self.values[0].best_ns

    @property
    def worst_ratio(self) -> float:
        """The time of the best plan with the worst value, over that of the best plan."""
        return self.values[-1].best_ns / self.values[0].best_ns


def knob_effects(trials: pl.DataFrame) -> list[KnobEffect]:
    """Each knob's effect in one workload's rows of trials.parquet.

    The knob whose best value is missed most comes first.

    A time is the predicted one with its moves, of a trial within the bound on error. Fixed knobs are left out.
    """
    time_ns = pl.col("predicted_ns") + (pl.col("move_ns").fill_null(0) if "move_ns" in trials.columns else 0)
    counted = trials.filter(time_ns.is_not_null())
    if "within_bound" in trials.columns:
        counted = counted.filter(pl.col("within_bound").fill_null(1) == 1)
    effects = []
    for name in (name for name in KNOBS if name in trials.columns):
        bests = (
            counted.drop_nulls(name).group_by(name).agg(best_ns=time_ns.min(), trials=pl.len()).sort("best_ns", name)
        )
        if bests.height > 1:
            effects.append(KnobEffect(name, tuple(KnobValue(*row) for row in bests.rows())))
    return sorted(effects, key=lambda each: (-each.next_ratio, -each.worst_ratio))
