"""Timings, and their work stacked into columns so that one pass of the model predicts them all."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from cost_models.cycles.constants import Constants
from cost_models.cycles.pipeline import Timer, device_ns, timed_ns
from cost_models.cycles.work import Work, work_of
from cost_models.families import case_of
from cost_models.plans.plan import Plan
from cost_models.problem.hardware import Board
from cost_models.problem.workload import Workload
from cost_models.vocabulary import ChipName, Timing


@dataclass(frozen=True, kw_only=True)
class Sample:
    """One plan's time on a card."""

    workload: Workload
    board: Board
    plan: Plan
    duration_ns: float
    timing: Timing = Timing.DEVICE_KERNEL
    calls_per_sync: int | None = None
    plan_is_recorded: bool = True  # else it is taken to be ttnn's default, which differs between releases

    @property
    def shape(self) -> tuple[int, int, int]:
        """In tiles, with the batch folded in, so that near twins count as one shape."""
        return self.workload.batch * self.workload.m_tiles, self.workload.k_tiles, self.workload.n_tiles

    @cached_property
    def contest(self) -> tuple[object, ...]:
        """Equal for the samples that a tuner would choose among."""
        workload = replace(self.workload, a_shard_cores=None, a_shard_grid=None)
        return workload, self.board, self.timing, self.calls_per_sync

    @cached_property
    def work(self) -> Work:
        return work_of(case_of(self.workload, self.board, self.plan))


class ChipSamples(NamedTuple):
    """The samples of one chip."""

    places: NDArray[np.int64]  # among all samples
    work: Work
    timer: Timer

    @classmethod
    def by_chip(cls, samples: Sequence[Sample]) -> dict[ChipName, Self]:
        stacks = {}
        for chip in ChipName:
            places = [place for place, sample in enumerate(samples) if sample.board.chip.name is chip]
            if places:
                work = _stacked([samples[place].work for place in places])
                timer = _stacked([Timer.of(samples[place].timing, samples[place].calls_per_sync) for place in places])
                stacks[chip] = cls(np.array(places), work, timer)
        return stacks

    def predicted_ns(self, constants: Constants) -> NDArray[np.float64]:
        return np.asarray(timed_ns(device_ns(self.work, constants), self.timer, constants))


def predicted_ns(samples: Sequence[Sample], constants: Mapping[ChipName, Constants]) -> NDArray[np.float64]:
    times = np.empty(len(samples))
    for chip, stack in ChipSamples.by_chip(samples).items():
        times[stack.places] = stack.predicted_ns(constants[chip])
    return times


def _stacked(values: Sequence[Any]) -> Any:
    """Records of numbers, as one record of columns."""
    first = values[0]
    if isinstance(first, tuple):
        return type(first)(*map(_stacked, zip(*values, strict=True)))
    if is_dataclass(first) and not isinstance(first, type):
        columns = {each.name: _stacked([getattr(value, each.name) for value in values]) for each in fields(first)}
        return replace(first, **columns)
    return np.array(values, dtype=np.float64)
