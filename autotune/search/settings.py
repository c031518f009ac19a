"""What a search may try, and for how long."""

from dataclasses import dataclass
from functools import partial

from cost_models.columns import Column, checked
from cost_models.space.limits import Limits
from cost_models.vocabulary import Family, Freedom, Target, switch, whole_number

MAX_BUDGET = 100_000
MAX_SEED = 2**32 - 1
_BOUNDS = {"risk": (0, 10), "max_error": (1e-9, 1), "min_pcc": (1e-9, 1)}


@dataclass(frozen=True, kw_only=True)
class SearchSettings:
    """The search flags of `run` and `sweep`. With the workload, board and calibration, they decide the answer."""

    budget: int = 500  # trials: each scores every blocking under one outer choice
    exhaustive: bool = False
    seed: int = 0
    target: Target = Target.TTNN
    families: tuple[Family, ...] = ()  # empty: all that the target can run
    max_cores: int | None = None
    max_subblock_tiles: int | None = None
    throttle_level: int = 0
    explore: tuple[Freedom, ...] = ()
    risk: float = 1  # how much a plan is charged for thin evidence: 0 ranks by predicted time alone
    max_error: float | None = None  # with neither bound, the error may grow by half at most
    min_pcc: float | None = None

    def __post_init__(self) -> None:
        settle = partial(object.__setattr__, self)
        settle("budget", whole_number(self.budget, "budget", 1, MAX_BUDGET))
        settle("exhaustive", switch(self.exhaustive, "exhaustive"))
        settle("seed", whole_number(self.seed, "seed", 0, MAX_SEED))
        settle("target", Target.parse(self.target, "target"))
        settle("families", Family.parse_set(self.families, "families"))
        settle("explore", Freedom.parse_set(self.explore, "explore"))
        for name, bounds in _BOUNDS.items():
            if getattr(self, name) is not None:
                settle(name, checked(Column(name, float, "", bounds=bounds), getattr(self, name)))
        self.limits()

    def limits(self) -> Limits:
        return Limits(
            target=self.target,
            families=self.families,
            max_cores=self.max_cores,
            max_subblock_tiles=self.max_subblock_tiles,
            throttle_level=self.throttle_level,
            explore=self.explore,
        )
