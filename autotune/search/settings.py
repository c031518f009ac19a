"""What a search may try, and for how long."""

import reprlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

from cost_models.columns import Column, checked
from cost_models.errors import InputError
from cost_models.legality.warnings import RISK_NAMES
from cost_models.space.limits import Limits
from cost_models.vocabulary import Family, Freedom, Target, Word, switch, whole_number

if TYPE_CHECKING:
    from optuna.samplers import BaseSampler

MAX_BUDGET = 100_000
RUNNERS_UP = 7  # kept beside a winner: no choice that could be one of these is ruled out
MAX_SEED = 2**32 - 1
_BOUNDS = {"risk": (0, 10), "max_error": (1e-9, 1), "min_pcc": (1e-9, 1)}


class SamplerName(Word):
    GUIDED = "guided"
    TPE = "tpe"
    NSGA2 = "nsga2"
    RANDOM = "random"


@dataclass(frozen=True, kw_only=True)
class SearchSettings:
    """The search flags of `run` and `sweep`. With the workload, board and calibration, they decide the answer."""

    budget: int = 500  # trials: each scores every blocking under one outer choice
    exhaustive: bool = False
    seed: int = 0
    sampler: "SamplerName | BaseSampler" = SamplerName.GUIDED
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
        if not hasattr(self.sampler, "sample_relative") or isinstance(self.sampler, type):
            settle("sampler", SamplerName.parse(self.sampler, "sampler"))
        else:
            _refuse_grid_sampler(self.sampler)
        if self.exhaustive and self.sampler is not SamplerName.GUIDED:
            raise InputError("--exhaustive tries every choice, so no sampler has a say; drop one of the two")
        settle("target", Target.parse(self.target, "target"))
        settle("families", Family.parse_set(self.families, "families"))
        settle("explore", Freedom.parse_set(self.explore, "explore"))
        settle("allow", _risk_names(self.allow))
        for name, bounds in _BOUNDS.items():
            if getattr(self, name) is not None:
                settle(name, checked(Column(name, float, "", bounds=bounds), getattr(self, name)))
        self.limits()

    @property
    def sampler_name(self) -> str:
        """The word of --sampler, or the name of an Optuna sampler's class."""
        return str(self.sampler) if isinstance(self.sampler, SamplerName) else type(self.sampler).__name__

    def with_sampler(self, sampler: "BaseSampler | str | None") -> Self:
        """These settings with another sampler, if one is given: a word of --sampler, or an Optuna sampler."""
        if sampler is None:
            return self
        return replace(self, sampler=SamplerName.parse(sampler, "sampler") if isinstance(sampler, str) else sampler)

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"sampler": self.sampler_name}

    def limits(self) -> Limits:
        return Limits(
            target=self.target,
            families=self.families,
            max_cores=self.max_cores,
            max_subblock_tiles=self.max_subblock_tiles,
            throttle_level=self.throttle_level,
            explore=self.explore,
        )


def _refuse_grid_sampler(sampler: object) -> None:
    from optuna.samplers import GridSampler  # slow to import, unless the user has made a sampler

    if isinstance(sampler, GridSampler):
        raise InputError(
            "GridSampler needs one fixed grid, but the parameters and their values differ with the workload and the "
            "family; use exhaustive=True to try every choice, or another sampler"
        )


def _risk_names(texts: str | Iterable[str]) -> tuple[str, ...]:
    """The risks named in one text or several, each of which may be a comma-separated list."""
    listed = texts if isinstance(texts, str) else ",".join(texts)
    named = {name.strip().lower().replace("-", "_").replace("/", "_") for name in listed.split(",")} - {""}
    if unknown := named.difference(RISK_NAMES):
        raise InputError(f"allow is {reprlib.repr(min(unknown))}; use any of {', '.join(RISK_NAMES)}")
    return tuple(name for name in RISK_NAMES if name in named)
