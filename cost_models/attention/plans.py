"""Configs of attention as numpy columns."""

from dataclasses import dataclass
from typing import ClassVar

from cost_models.attention.call import Attention, AttentionPlan, Chunking
from cost_models.plans.arrays import Ints, ceil_div
from cost_models.vocabulary import TILE_SIDE


@dataclass(frozen=True, kw_only=True)
class AttentionPlans(Chunking[Ints]):
    """A batch of configs, as columns that broadcast together."""

    family: ClassVar = Attention.OP  # all configs run the same kernels, so their predictions err together

    @classmethod
    def of(cls, plan: AttentionPlan) -> "AttentionPlans":
        return cls(**vars(plan))

    def equals(self, other: "AttentionPlans") -> bool:
        """Whether two batches of one hold the same plan."""
        return self == other

    @property
    def cores(self) -> Ints:
        return self.grid_x * self.grid_y

    @property
    def q_tiles(self) -> Ints:
        """Tile rows of a Q chunk."""
        tiles: Ints = ceil_div(self.q_chunk, TILE_SIDE)
        return tiles

    @property
    def k_tiles(self) -> Ints:
        tiles: Ints = ceil_div(self.k_chunk, TILE_SIDE)
        return tiles
