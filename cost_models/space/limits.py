"""What a search may choose from."""

from dataclasses import dataclass
from functools import partial

from cost_models.errors import InputError
from cost_models.families import DEFINITIONS
from cost_models.plans.blocking import MAX_SUBBLOCK_SIDE
from cost_models.plans.plan import MAX_THROTTLE_LEVEL, Plan
from cost_models.vocabulary import MAX_GRID_SIDE, Family, Freedom, Target, whole_number

SEARCHED = tuple(family for family in DEFINITIONS if family is not Family.MULTICORE)


@dataclass(frozen=True, kw_only=True)
class Limits:
    """What a search may choose from."""

    target: Target = Target.TTNN
    families: tuple[Family, ...] = ()  # none means all that the target can run
    max_cores: int | None = None
    max_subblock_tiles: int | None = None
    throttle_level: int = 0  # of every plan
    explore: tuple[Freedom, ...] = ()
    b_is_weight: bool = True  # an unbatched B is the same at every call, so converting it costs a call nothing

    def __post_init__(self) -> None:
        settle = partial(object.__setattr__, self)
        settle("target", Target.parse(self.target, "target"))
        named = [self.families] if isinstance(self.families, str) else self.families
        families = {Family.parse(family, "family") for family in named}
        if unsearched := sorted(families.difference(SEARCHED)):
            raise InputError(f"family {unsearched[0]} is only a baseline; search any of {', '.join(SEARCHED)}")
        if Family.CUSTOM in families and self.target is Target.TTNN:
            raise InputError("ttnn cannot run family custom; add --target metalium")
        settle("families", tuple(family for family in SEARCHED if family in families))
        for name, high in (("max_cores", MAX_GRID_SIDE**2), ("max_subblock_tiles", 2 * MAX_SUBBLOCK_SIDE)):
            if getattr(self, name) is not None:
                settle(name, whole_number(getattr(self, name), name, 1, high))
        whole_number(self.throttle_level, "throttle_level", 0, MAX_THROTTLE_LEVEL)
        settle("explore", Freedom.parse_set(self.explore, "explore"))

    @property
    def explore_placement(self) -> bool:
        return Freedom.PLACEMENT in self.explore

    @property
    def frees_numerics(self) -> bool:
        return Freedom.NUMERICS in self.explore or Freedom.ACTIVATIONS in self.explore

    def allows(self, plan: Plan, cores: int) -> bool:
        """Whether a plan that keeps that many cores busy may win."""
        subblock_tiles = plan.subblock_h * plan.subblock_w
        return (
            self.allows_family(plan.family)
            and plan.throttle_level >= self.throttle_level
            and cores <= (self.max_cores or cores)
            and subblock_tiles <= (self.max_subblock_tiles or subblock_tiles)
        )

    def allows_family(self, family: Family) -> bool:
        if self.families:
            return family in self.families
        return family is not Family.CUSTOM or self.target is Target.METALIUM
