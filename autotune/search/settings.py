"""What a search may try, and for how long."""

import reprlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

from cost_models.columns import Column, checked
from cost_models.errors import InputError
from cost_models.legality.warnings import RISK_NAMES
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
    allow: tuple[str, ...] = ()  # the risks that a pick may add, by the names of their warnings

    def __post_init__(self) -> None:
        settle = partial(object.__setattr__, self)
        settle("budget", whole_number(self.budget, "budget", 1, MAX_BUDGET))
        settle("exhaustive", switch(self.exhaustive, "exhaustive"))
        settle("seed", whole_number(self.seed, "seed", 0, MAX_SEED))
        settle("target", Target.parse(self.target, "target"))
        settle("families", Family.parse_set(self.families, "families"))
        settle("explore", Freedom.parse_set(self.explore, "explore"))
        settle("allow", _risk_names(self.allow))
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


def _risk_names(texts: str | Iterable[str]) -> tuple[str, ...]:
    """From one text or several, each of which may be a comma-separated list."""
    listed = texts if isinstance(texts, str) else ",".join(texts)
    named = {name.strip().lower().replace("-", "_").replace("/", "_") for name in listed.split(",")} - {""}
    if unknown := named.difference(RISK_NAMES):
        raise InputError(f"allow is {reprlib.repr(min(unknown))}; use any of {', '.join(RISK_NAMES)}")
    return tuple(name for name in RISK_NAMES if name in named)
