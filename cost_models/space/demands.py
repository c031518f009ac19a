"""What each choice asks of its busiest core and of the chip, whatever its blocking. Floors and priors build on it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from cost_models.problem.workload import Workload
from cost_models.space.choices import CODES
from cost_models.vocabulary import Family, Memory, Sharing

Figures: TypeAlias = NDArray[np.float32]  # one for each choice
Flags: TypeAlias = NDArray[np.bool_]


@dataclass(frozen=True, kw_only=True)
class OperandDemand:
    """What an operand asks of the chip, in tiles, if nothing is fetched twice."""

    core_tiles: Figures  # that reach the busiest core over the fabric
    dram_tiles: Figures  # that all cores read from DRAM
    l1_tiles: Figures  # and from an interleaved L1
    is_multicast: Flags
    is_chained: Flags
    is_sharded: Flags  # over L1


@dataclass(frozen=True)
class Demands:
    """The demands of the choices whose COORDINATES and kinds are `columns`. No format or fidelity enters here."""

    workload: Workload
    columns: Mapping[str, NDArray[np.int16] | NDArray[np.int32]]

    def column(self, name: str) -> Figures:
        return self.columns[name].astype(np.float32)

    def is_any(self, name: str, *words: object) -> Flags:
        is_wanted = np.zeros(max(CODES.values()) + 1, dtype=np.bool_)
        is_wanted[[CODES[word] for word in words]] = True
        return is_wanted.take(self.columns[name])

    def in_dram(self, tensor: str) -> Flags:
        return self.is_any(f"{tensor}_memory", *(memory for memory in Memory if not memory.in_l1))

    def in_shards(self, tensor: str) -> Flags:
        return self.is_any(f"{tensor}_memory", *(memory for memory in Memory if memory.in_l1 and memory.is_sharded))

    @cached_property
    def _deals_batches(self) -> Flags:
        """`reuse` spreads the batches over its cores. Others fold them into M, or loop over them on every core."""
        return self.is_any("family", Family.REUSE)

    @cached_property
    def _rows(self) -> Figures:
        spans_batches = (self.columns["fuse_batch"] > 0) | self._deals_batches
        return np.where(spans_batches, self.workload.batch, 1).astype(np.float32) * self.workload.m_tiles

    @cached_property
    def height(self) -> Figures:
        """The height of one core's part of the output."""
        return np.minimum(self.column("height"), self._rows)

    @cached_property
    def width(self) -> Figures:
        """The `width` of a `dram_sharded` choice is that of the output's shards, which other cores hold."""
        n_tiles = self.workload.n_tiles
        is_banked = self.is_any("family", Family.DRAM_SHARDED)
        return np.where(is_banked, np.ceil(n_tiles / self.column("cores")), np.minimum(self.column("width"), n_tiles))

    @cached_property
    def turns(self) -> Figures:
        """How many such parts the busiest core takes, one after another."""
        dealt = np.ceil(np.ceil(self._rows / self.height) / self.column("cores"))
        return np.where(self._deals_batches, dealt, self.workload.products * self.workload.m_tiles / self._rows)

    @cached_property
    def k_tiles(self) -> Figures:
        """The tiles of one slice of K."""
        return np.ceil(self.workload.k_tiles / self.column("k_splits"))

    @cached_property
    def out_tiles(self) -> Figures:
        return self.turns * self.height * self.width

    @cached_property
    def products(self) -> Figures:
        return self.out_tiles * self.k_tiles

    @cached_property
    def a(self) -> OperandDemand:
        turns = self.turns if self.workload.a_batched else 1
        return self._operand("a", turns * self.height, np.ceil(self.workload.n_tiles / self.width))

    @cached_property
    def b(self) -> OperandDemand:
        m_tiles, is_batched = self.workload.m_tiles, self.workload.b_batched
        batches = self.turns * np.ceil(self.height / m_tiles) if is_batched else 1
        return self._operand("b", batches * self.width, np.ceil((m_tiles if is_batched else self._rows) / self.height))

    def _operand(self, name: str, tiles_across_k: Figures, consumers: Figures) -> OperandDemand:
        sharing = f"{name}_sharing"
        consumers = np.minimum(consumers, self.column("cores"))
        is_multicast, is_chained = self.is_any(sharing, Sharing.BROADCAST), self.is_any(sharing, Sharing.CHAIN)
        lies_there = self.in_shards(name) & ~is_multicast & ~is_chained
        read_tiles = (
            np.where(self.is_any(sharing, Sharing.REPLICATED), consumers, 1) * self.workload.tensors[name].tiles
        )
        return OperandDemand(
            core_tiles=np.where(lies_there, 0, tiles_across_k * self.workload.k_tiles / self.column("k_splits")),
            dram_tiles=np.where(self.in_dram(name), read_tiles, 0),
            l1_tiles=np.where(self.is_any(f"{name}_memory", Memory.L1_INTERLEAVED), read_tiles, 0),
            is_multicast=is_multicast,
            is_chained=is_chained,
            is_sharded=self.in_shards(name),
        )
