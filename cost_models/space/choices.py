"""The outer space, in regions that can be counted and bounded without making their choices one by one."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cost_models.columns import Column, Role, columns_of, names_of
from cost_models.families import definition_of
from cost_models.legality.verdict import admits
from cost_models.numerics.choices import numerics_to_explore
from cost_models.plans.blocking import Split
from cost_models.plans.plan import Settings
from cost_models.plans.sharding import a_is_sharded, declared_layout
from cost_models.problem.hardware import Board
from cost_models.problem.workload import Workload
from cost_models.space.choice import Choice
from cost_models.space.limits import SEARCHED, Limits
from cost_models.space.placements import placements
from cost_models.vocabulary import Family, Freedom, Memory, Sharing, Word

_SETTINGS = columns_of(Settings, Role.ORDER, Role.FEEDING)
_CORES = Column("cores", int, "That compute.")
COORDINATES = (
    Column("a_cores", int, "Cores that hold A's shards. An interleaved A counts as on all."),
    Column("a_k_tiles", int, "The longest K block that A's shards allow."),
    *(Column(name, int, "Of the split's grid.") for name in ("grid_x", "grid_y")),
    *(Column(name, int, "Of one core's part of the output, in tiles.") for name in ("height", "width")),
    _CORES,
    *_SETTINGS,
)
_AXES = {column.name: axis for axis, column in enumerate(COORDINATES)}
CODES: dict[object, int] = {word: code for kind in (Family, Memory, Sharing) for code, word in enumerate(kind, 1)}


Filter = Callable[[Family, Workload], bool]


class Kind(NamedTuple):
    """What the choices of a region have in common, besides their numerics."""

    family: Family
    a_memory: Memory
    b_memory: Memory
    out_memory: Memory


@dataclass(frozen=True, eq=False)
class _Splits:
    """One family's splits for one placement. Placements that differ only in where tiles are interleaved share them."""

    splits: tuple[Split, ...]

    @cached_property
    def coordinates(self) -> NDArray[np.int64]:
        columns: list[list[int]] = [[each.grid.x for each in self.splits], [each.grid.y for each in self.splits]]
        for side in ("heights", "widths"):
            columns.append([cuts[0].per_core for cuts in map(attrgetter(side), self.splits)])
        for column in (_CORES, *_SETTINGS):
            cells = map(attrgetter(column.name), self.splits)
            columns.append([*map(CODES.__getitem__, cells)] if issubclass(column.kind, Word) else [*cells])
        return np.array(columns, dtype=np.int64).T


_KnownSplits = dict[tuple[Family, Workload, bool], _Splits]


@dataclass(frozen=True, eq=False)
class _Shelf:
    """The splits of one kind, under each way of sharding A. Regions that differ only in numerics share it."""

    board: Board
    parts: list[tuple[Workload, _Splits]]

    @cached_property
    def sizes(self) -> NDArray[np.int64]:
        return np.array([len(each.splits) for _, each in self.parts])

    @cached_property
    def starts(self) -> NDArray[np.int64]:
        return np.cumsum([0, *self.sizes])

    @cached_property
    def coordinates(self) -> NDArray[np.int64]:
        a_cores = [placed.a_shard_cores or (placed.a_shard_grid or self.board.grid).cores for placed, _ in self.parts]
        of_a = np.repeat(
            [a_cores, [_longest_k_block(placed, self.board) for placed, _ in self.parts]], self.sizes, axis=1
        )
        splits = np.concatenate([each.coordinates for _, each in self.parts])
        return np.asfortranarray(np.column_stack([*of_a, splits]))  # read by column


@dataclass(frozen=True, kw_only=True, eq=False)
class Region:
    """The choices of one kind with one set of numerics. They are numbered, and made when they are asked for."""

    kind: Kind
    numerics: Workload  # the given workload, with this region's numerics
    given: Workload
    board: Board
    limits: Limits
    shelf: _Shelf

    def __len__(self) -> int:
        return int(self.shelf.starts[-1])

    def __iter__(self) -> Iterator[Choice]:
        return map(self.choice, range(len(self)))

    @property
    def coordinates(self) -> NDArray[np.int64]:
        """A row for each choice, and a column for each of COORDINATES. Words are numbered from 1."""
        return self.shelf.coordinates

    def column(self, name: str) -> NDArray[np.int64]:
        return self.coordinates[:, _AXES[name]]

    def choice(self, number: int) -> Choice:
        part = int(np.searchsorted(self.shelf.starts, number, side="right")) - 1
        split = self.shelf.parts[part][1].splits[number - self.shelf.starts[part]]
        limits = self.limits
        if part not in self._workloads:
            self._workloads[part] = _with_numerics(self.shelf.parts[part][0], self.numerics)
        return Choice(
            workload=self._workloads[part],
            given=self.given,
            board=self.board,
            family=self.kind.family,
            split=replace(split, throttle_level=limits.throttle_level) if limits.throttle_level else split,
            max_subblock_tiles=min(self.numerics.dst_tiles, limits.max_subblock_tiles or self.numerics.dst_tiles),
        )

    @cached_property
    def _workloads(self) -> dict[int, Workload]:
        return {}


def regions(
    workload: Workload, board: Board, limits: Limits, *, only: Filter = lambda family, placed: True
) -> list[Region]:
    """The outer space, in a fixed order, the workload as given first. A choice need not hold a usable plan."""
    if workload.variant:  # a tuned call of these ops differs from the model's own only in its config
        limits = replace(limits, explore=())
    variants = [workload]
    if limits.frees_numerics:
        explored = numerics_to_explore(workload, activations=Freedom.ACTIVATIONS in limits.explore)
        variants = [each for each in explored if limits.b_is_weight or each.b_dtype is workload.b_dtype]
    known: _KnownSplits = {}
    shelves = {
        fp32_acc: _shelves(replace(workload, fp32_acc=fp32_acc), board, limits, only, known)
        for fp32_acc in {each.fp32_acc for each in variants}
    }
    return [
        Region(kind=kind, numerics=numerics, given=workload, board=board, limits=limits, shelf=shelf)
        for numerics in variants
        for kind, shelf in shelves[numerics.fp32_acc].items()
    ]


def candidates(workload: Workload, board: Board, limits: Limits) -> Iterator[Choice]:
    """The choices within the limits, whether or not they hold a usable plan."""
    return (choice for region in regions(workload, board, limits) for choice in region)


def choices(workload: Workload, board: Board, limits: Limits) -> list[Choice]:
    """The choices that hold a plan."""
    return [choice for choice in candidates(workload, board, limits) if choice.holds_a_plan()]


def _shelves(
    workload: Workload, board: Board, limits: Limits, only: Filter, known: _KnownSplits
) -> Mapping[Kind, _Shelf]:
    shelves: dict[Kind, _Shelf] = {}
    families = [family for family in SEARCHED if limits.allows_family(family)]
    for placed in placements(workload, board, limits):
        plain = _plain(placed)
        for family in (each for each in families if admits(each, placed) and only(each, placed)):
            key = family, plain, family is Family.DRAM_SHARDED and placed.fp32_acc  # whose split follows DST's size
            if key not in known:
                splits = definition_of(family, placed.variant).splits(placed, board)
                known[key] = _Splits(tuple(each for each in splits if each.cores <= (limits.max_cores or each.cores)))
            if known[key].splits:
                kind = Kind(family, placed.a_memory, placed.b_memory, placed.out_memory)
                shelves.setdefault(kind, _Shelf(board, [])).parts.append((placed, known[key]))
    return shelves


def _longest_k_block(placed: Workload, board: Board) -> int:
    """A K block divides both K and the width of a shard."""
    if not a_is_sharded(placed):
        return placed.k_tiles
    return math.gcd(placed.k_tiles, declared_layout(placed.tensors["a"], board).width)


def _plain(workload: Workload) -> Workload:
    """The workload without what no split depends on: where tiles are interleaved, and how sums are kept."""
    in_l1 = [f"{name}_memory" for name, each in workload.tensors.items() if each.memory is Memory.L1_INTERLEAVED]
    changes: dict[str, Any] = dict.fromkeys(in_l1, Memory.DRAM_INTERLEAVED)
    return replace(workload, **changes, fp32_acc=False) if changes or workload.fp32_acc else workload


def _with_numerics(placed: Workload, numerics: Workload) -> Workload:
    wanted = {name: getattr(numerics, name) for name in names_of(Workload, Role.NUMERICS)}
    return placed if wanted.items() <= vars(placed).items() else replace(placed, **wanted)
