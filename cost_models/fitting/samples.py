"""Timings, and their work stacked into columns so that one pass of the model predicts them all."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, is_dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from cost_models.cycles.collectives import Exchange
from cost_models.cycles.passes import Pass
from cost_models.cycles.pipeline import Timer, device_ns, timed_ns
from cost_models.cycles.traits import formats_of, options_of, placements_of
from cost_models.cycles.work import Work, work_of
from cost_models.families.common.case import Case
from cost_models.plans.arrays import Floats
from cost_models.problem.hardware import Board
from cost_models.vocabulary import ChipName, Family, Timing


@dataclass(frozen=True, kw_only=True)
class Timed:
    """A time from a card."""

    duration_ns: float
    timing: Timing = Timing.DEVICE_KERNEL
    calls_per_sync: int | None = None
    source: str = ""  # timings of one source share a card, a host and a release

    @property
    def timer(self) -> Timer:
        return Timer.of(self.timing, self.calls_per_sync)

    @staticmethod
    def price(work: Any, timer: Timer, constants: Any) -> Floats:
        """The model that is fitted. A kind of timing with its own work and constants overrides it."""
        return timed_ns(device_ns(work, constants), timer, constants)


@dataclass(frozen=True, kw_only=True)
class Sample(Timed):
    """One plan's time. A default's plan was not recorded, and differs between releases."""

    case: Case

    @property
    def board(self) -> Board:
        return self.case.board

    @property
    def pair(self) -> tuple[ChipName, Family]:
        return self.board.chip.name, self.case.plans.family

    @property
    def is_default(self) -> bool:
        return self.case.is_default

    @cached_property
    def shape(self) -> tuple[int, ...]:
        """The shape in tiles, with the batch folded in, so that near twins count as one shape."""
        workload = self.case.workload
        return workload.batch * workload.m_tiles, workload.k_tiles, workload.n_tiles

    @cached_property
    def contest(self) -> object:
        """A key that is equal for the samples that a tuner would choose among."""
        workload = replace(self.case.workload, a_shard_cores=None, a_shard_grid=None, a_shard_shape=None)
        return workload, self.source, self.board, self.timing, self.calls_per_sync

    @cached_property
    def traits(self) -> list[str]:
        return [trait for kind in (options_of, formats_of, placements_of) for trait in kind(self.case)]

    @cached_property
    def work(self) -> Work:
        return work_of(self.case)

    @cached_property
    def numbers(self) -> NDArray[np.float64]:
        return numbers_in((self.work, self.timer))


@dataclass(frozen=True, kw_only=True)
class OpSample(Timed):
    """The time of a small op or a collective."""

    work: Pass | Exchange
    shape: tuple[object, ...]  # equal for near twins
    board: Board

    @property
    def contest(self) -> object:
        """A key that no other sample has, since an op has no rivals."""
        return id(self)

    @cached_property
    def numbers(self) -> NDArray[np.float64]:
        return numbers_in((self.work, self.timer))


class Fittable(Protocol):
    """What the solver needs of a timing."""

    @property
    def duration_ns(self) -> float: ...
    @property
    def source(self) -> str: ...
    @property
    def timer(self) -> Timer: ...
    @property
    def board(self) -> Board: ...
    @property
    def shape(self) -> tuple[Any, ...]: ...
    @property
    def contest(self) -> object: ...
    @property
    def work(self) -> Any: ...
    @property
    def numbers(self) -> NDArray[np.float64]: ...
    @staticmethod
    def price(work: Any, timer: Timer, constants: Any) -> Floats: ...


Samples: TypeAlias = Sequence[Fittable]  # all of one kind


class ChipSamples(NamedTuple):
    """The samples of one chip."""

    places: NDArray[np.int64]  # among all samples
    work: Any
    timer: Timer
    price: Callable[[Any, Timer, Any], Floats]

    @classmethod
    def by_chip(cls, samples: Samples) -> dict[ChipName, Self]:
        stacks = {}
        for chip in ChipName:
            places = [place for place, sample in enumerate(samples) if sample.board.chip.name is chip]
            if places:
                columns = np.stack([samples[place].numbers for place in places], axis=1)
                work, timer = _filled((samples[0].work, samples[0].timer), iter(columns))
                stacks[chip] = cls(np.array(places), work, timer, samples[0].price)
        return stacks

    def predicted_ns(self, constants: Any) -> NDArray[np.float64]:
        return np.asarray(self.price(self.work, self.timer, constants))


def predicted_ns(samples: Samples, constants: Mapping[ChipName, Any]) -> NDArray[np.float64]:
    times = np.empty(len(samples))
    for chip, stack in ChipSamples.by_chip(samples).items():
        times[stack.places] = stack.predicted_ns(constants[chip])
    return times


def numbers_in(record: Any) -> NDArray[np.float64]:
    """All the numbers in nested records, in order."""
    return np.array([*_leaves(record)], dtype=np.float64)


def _leaves(record: Any) -> Iterator[float]:
    if isinstance(record, tuple) or is_dataclass(record):
        for part in record if isinstance(record, tuple) else vars(record).values():
            yield from _leaves(part)
    else:
        yield record


def _filled(record: Any, columns: Iterator[NDArray[np.float64]]) -> Any:
    """The same records, with a column in place of each number."""
    if isinstance(record, tuple):
        return getattr(record, "_make", tuple)(_filled(part, columns) for part in record)
    if is_dataclass(record) and not isinstance(record, type):
        return replace(record, **{name: _filled(part, columns) for name, part in vars(record).items()})
    return next(columns)
