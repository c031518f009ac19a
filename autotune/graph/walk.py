"""The cheapest choices along the steps, by dynamic programming over the layouts of what is handed on.

While one tensor at a time is handed on, as in a chain, every state is kept and the answer is exact. With more, the
cheapest `MAX_STATES` are. A step that meets the same states again is looked up, so a repeated layer costs little.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from autotune.graph.calls import Choice, Menu, Options, Prices
from autotune.graph.steps import Held, Placed, Step
from cost_models.legality.residency import SECOND_OP_BUFFER_BYTES
from cost_models.plans.layouts import Layout, Move
from cost_models.vocabulary import DataFormat

MAX_STATES = 64

# For each slot: 0 if nothing is handed on, the number of a layout, or minus the bytes that wait to be freed
State = tuple[int, ...]
Frontier = tuple[tuple[State, float], ...]  # each state with its cost above the cheapest
Column = NDArray[np.float64]


class _Way(NamedTuple):
    state: State
    cost_ns: float
    origin: int  # its place in the frontier before
    choice: Choice | None


@dataclass(frozen=True)
class Path:
    cost_ns: float  # infinite if the menus leave nothing that fits
    choices: dict[int, Choice]  # by row
    states: list[State]  # before each step


class Walk:
    def __init__(self, placed: Sequence[Placed], prices: Prices) -> None:
        self.placed, self.prices = placed, prices
        self.layouts: dict[int, Layout] = {}
        self._numbers: dict[Layout, int] = {}
        self._frontiers: list[Frontier] = [(((), 0),)]
        self._places = {self._frontiers[0]: 0}
        self._done: dict[tuple[int, Menu | None, int], tuple[int, list[_Way]]] = {}
        self.move_ns = cache(self._move_ns)
        self.bytes_of = cache(self._bytes_of)
        self._elementwise_ns = cache(prices.elementwise_ns)
        self._intake = cache(self._intake_of)
        self._exits = cache(self._exits_of)

    def cheapest(self, menus: Mapping[int, Menu]) -> Path:
        """`menus` has the choices that are open to each row."""
        place, cost_ns, history = 0, 0.0, []
        for each in self.placed:
            key = (each.kind, None if each.row is None else menus[each.row], place)
            if key not in self._done:
                self._done[key] = self._advance(each.step, key[1], self._frontiers[place])
            history.append((self._frontiers[place], self._done[key][1]))
            place, ways = self._done[key]
            if not ways:
                return Path(math.inf, {}, [])
            cost_ns += ways[0].cost_ns
        at, choices, states = 0, {}, []
        for each, (frontier, ways) in zip(self.placed[::-1], history[::-1], strict=True):
            _, _, at, choice = ways[at]
            states.append(frontier[at][0])
            if choice and each.row is not None:
                choices[each.row] = choice
        return Path(cost_ns, choices, states[::-1])

    def restored(self, step: Step, state: State) -> tuple[State, dict[int, float]]:
        """The state once the op has what it needs as it was, and what that costs for each slot moved."""
        slots = step.restores if step.options or self.passed_on(step, state) else (*step.restores, *step.takes)
        moved = {
            at: self.move_ns(held, state[at], held.home)
            for at in slots
            if state[at] and (held := step.slots[at]) and held.home
        }
        return tuple(0 if at in moved else entry for at, entry in enumerate(state)), moved

    def passed_on(self, step: Step, state: State) -> int:
        """The layout in which an element-wise op runs, if all its operands are handed on in it."""
        found = {state[at] for at in step.takes}
        return found.pop() if len(found) == 1 else 0

    def delay_ns(self, step: Step, number: int) -> float:
        """How much slower an element-wise op is in that layout. That it may be faster is not counted on."""
        if not (number and step.out and step.out.home):
            return 0
        there, at_home = (
            self._elementwise_ns(step.out.spec, layout, len(step.takes), step.out.board)
            for layout in (self.layouts[number], step.out.home)
        )
        return max(round(there - at_home), 0)

    def held_bytes(self, step: Step, state: State) -> int:
        return sum(map(self.bytes_of, step.slots, state))

    def _advance(self, step: Step, menu: Menu | None, frontier: Frontier) -> tuple[int, list[_Way]]:
        entering = []
        for state, cost_ns in frontier:
            restored, moved = self.restored(step, state)
            entering.append(
                (restored, cost_ns + sum(ns * getattr(step.slots[at], "count", 0) for at, ns in moved.items()))
            )
        found = self._other_op(step, entering) if menu is None else self._matmul(step, menu, entering)
        ways = _worth_keeping(sorted(found, key=lambda way: way.cost_ns), is_chain=_is_chain(step))
        after = tuple((way.state, way.cost_ns - ways[0].cost_ns) for way in ways)
        if after not in self._places:
            self._places[after] = len(self._frontiers)
            self._frontiers.append(after)
        return self._places[after], ways

    def _other_op(self, step: Step, entering: Sequence[tuple[State, float]]) -> Iterator[_Way]:
        for origin, (state, cost_ns) in enumerate(entering):
            out = self.passed_on(step, state)
            ours = (
                self.bytes_of(held, entry)
                for held, entry in zip(step.slots, state, strict=True)
                if not held or held.home
            )
            needs = sum(ours) + (self.bytes_of(step.out, out) + SECOND_OP_BUFFER_BYTES if out else 0)
            if needs <= step.free_bytes:
                delay_ns = step.out.count * self.delay_ns(step, out) if step.out else 0
                yield _Way(self._next(step, state, out), cost_ns + delay_ns, origin, None)

    def _matmul(self, step: Step, menu: Menu, entering: Sequence[tuple[State, float]]) -> Iterator[_Way]:
        assert step.options
        choices, exits_ns, starts, outs = self._exits(step.options, menu, step.out)
        if not choices:
            return
        options, totals = np.array([choice.option for choice in choices]), []
        alike: dict[State, list[int]] = defaultdict(list)  # states that differ only in what this matmul frees
        for origin, (state, cost_ns) in enumerate(entering):
            a = [(step.slots[at], state[at]) for at in step.takes if state[at]] or [(None, 0)]
            call_ns, needs = self._intake(step.options, *a[0])
            fits = needs + self.held_bytes(step, state) <= step.free_bytes
            totals.append(np.where(fits[options], cost_ns + step.count * (call_ns[options] + exits_ns), np.inf))
            alike[self._next(step, state, 0)].append(origin)
        table, groups = np.array(totals), list(alike.values())
        cheapest = np.array([np.minimum.reduceat(table[group].min(axis=0), starts[:-1]) for group in groups])
        wanted = np.isfinite(cheapest)
        if not _is_chain(step) and cheapest.size > 4 * MAX_STATES:
            wanted[:, 1:] &= cheapest[:, 1:] <= np.partition(cheapest.ravel(), 4 * MAX_STATES)[4 * MAX_STATES]
        for group, out in np.argwhere(wanted).tolist():
            block = table[groups[group], starts[out] : starts[out + 1]]
            member, column = divmod(int(block.argmin()), block.shape[1])
            origin = groups[group][member]
            state = self._next(step, entering[origin][0], outs[out])
            yield _Way(state, float(cheapest[group, out]), origin, choices[starts[out] + column])

    def _next(self, step: Step, state: State, out: int) -> State:
        after = [0] * len(step.after)
        for held, entry, fate in zip((*step.slots, step.out), (*state, out), step.fates, strict=True):
            if entry and fate is not None:
                after[fate] += entry if step.after[fate] else -self.bytes_of(held, entry)
        return tuple(after)

    def _exits_of(
        self, options: Options, menu: Menu, out: Held | None
    ) -> tuple[list[Choice], Column, list[int], list[int]]:
        """The choices in runs by what they hand on, the time of each move back, the runs' starts and their layouts."""
        runs: dict[int, list[Choice]] = {}
        for choice in sorted(menu, key=lambda choice: choice[::-1]):
            if out or not choice.hands_on:
                runs.setdefault(self._number(options.each[choice.option].out) * choice.hands_on, []).append(choice)
        choices = [choice for run in runs.values() for choice in run]
        exits_ns = np.array([0 if hands_on else round(options.each[at].out_move_ns) for at, hands_on in choices])
        return choices, exits_ns, np.cumsum([0, *map(len, runs.values())]).tolist(), list(runs)

    def _intake_of(self, options: Options, a: Held | None, number: int) -> tuple[Column, Column]:
        """Each option's time with the move of its A, and the L1 that it needs beside what is handed on."""
        times, needs = [], []
        for option in options.each:
            move_ns = self.move_ns(a, number, option.a, option.a_cast) if a else round(option.a_move_ns)
            times.append(round(option.cost_ns + option.b_move_ns) + move_ns)
            needs.append(
                option.l1_bytes - (self.bytes_of(a, number) if a and option.takes_as_it_is(self.layouts[number]) else 0)
            )
        return np.array(times, dtype=float), np.array(needs, dtype=float)

    def _number(self, layout: Layout) -> int:
        number = self._numbers.setdefault(layout, len(self._numbers) + 1)
        self.layouts[number] = layout
        return number

    def _move_ns(self, held: Held, number: int, target: Layout, cast: DataFormat | None = None) -> float:
        """In whole nanoseconds, like all costs here: sums are then exact, so a repeated layer repeats its frontier."""
        move = Move(tensor=held.spec, source=self.layouts[number], target=target, dtype=cast or held.spec.dtype)
        return round(self.prices.move_ns(move, held.board)) if move.is_needed else 0

    def _bytes_of(self, held: Held | None, entry: int) -> int:
        return int(self.layouts[entry].l1_bytes(held.spec, held.board)) if held and entry else -entry


def _is_chain(step: Step) -> bool:
    return sum(held is not None for held in step.after) <= 1


def _worth_keeping(ways: Sequence[_Way], *, is_chain: bool) -> list[_Way]:
    """Of ways that hand on the same, the cheapest and the one that holds least; always one that hands on nothing."""
    cheapest: dict[State, _Way] = {}
    leanest: dict[State, _Way] = {}
    for way in ways:
        layouts = tuple(max(entry, 0) for entry in way.state)
        if layouts in cheapest or is_chain or len(cheapest) < MAX_STATES or not any(layouts):
            cheapest.setdefault(layouts, way)
            if sum(way.state) > sum(leanest.setdefault(layouts, way).state):
                leanest[layouts] = way
    return list(dict.fromkeys([*cheapest.values(), *leanest.values()]))
