"""Choosing for all matmuls together, and what each one's choice then comes to."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

from autotune.graph.calls import Call, Choice, Menu, Option, Options, Prices
from autotune.graph.coupling import coupled_path
from autotune.graph.steps import Placed, steps_of
from autotune.graph.walk import Path, State, Walk
from autotune.graph.wiring import Op
from cost_models.plans.layouts import Layout


@dataclass(kw_only=True)
class Route:
    """How one matmul runs in its model."""

    choice: Choice
    option: Option
    a_source: Layout | None = None  # where A is handed on to it
    held_bytes: int = 0  # of each core's L1, for other tensors that are handed on
    moves: dict[str, float] = field(default_factory=lambda: defaultdict(float))  # what is done, and its time


def choose(
    ops: Sequence[Op], calls: Mapping[int, Call], prices: Prices, *, is_replayed: bool = False, seed: int = 0
) -> dict[int, Route]:
    """By row. Each call needs an allowed option that fits its free L1, and is then sure to get a route."""
    walk = Walk(steps_of(ops, calls, is_replayed=is_replayed), prices)
    menus = {each.row: _menu_of(each, calls[each.row]) for each in walk.placed if each.row is not None}
    path = coupled_path(walk, ops, calls, menus, seed=seed)
    if len(path.choices) < len(calls) and any(call.may_hand_on for call in calls.values()):
        return choose(ops, {row: replace(call, may_hand_on=False) for row, call in calls.items()}, prices, seed=seed)
    return _routes(walk, path, calls)


def _menu_of(placed: Placed, call: Call) -> Menu:
    """An output whose shards the user left open has no place to go back to: the next matmul takes it as it is."""
    out = placed.step.out
    return _menu(call.options, call.allowed, (False,) if out is None else (False, True) if out.home else (True,))


@cache
def _menu(options: Options, allowed: frozenset[int], answers: tuple[bool, ...]) -> Menu:
    return frozenset(Choice(at, hands_on and not options.each[at].casts_out) for at in allowed for hands_on in answers)


def _routes(walk: Walk, path: Path, calls: Mapping[int, Call]) -> dict[int, Route]:
    """A move back, and any delay of an element-wise op, is charged to the matmul that handed the tensor on."""
    routes = {
        row: Route(choice=choice, option=calls[row].options.each[choice.option]) for row, choice in path.choices.items()
    }
    for each, before in zip(walk.placed, path.states, strict=True):
        state, moved = walk.restored(each.step, before)
        for at, move_ns in moved.items():
            routes[each.makers[at] or 0].moves[_back(walk.layouts[before[at]])] += move_ns
        if each.row is not None:
            _charge_call(walk, each, state, routes[each.row])
        elif delay_ns := walk.delay_ns(each.step, walk.passed_on(each.step, state)):
            routes[each.makers[each.step.takes[0]] or 0].moves["a slower element-wise op"] += delay_ns
    for route in routes.values():
        route.moves = {what: move_ns for what, move_ns in route.moves.items() if move_ns}
    return routes


def _charge_call(walk: Walk, placed: Placed, state: State, route: Route) -> None:
    step, option = placed.step, route.option
    a_move_ns, route.held_bytes = option.a_move_ns, walk.held_bytes(step, state)
    for at in step.takes:
        if state[at] and (a := step.slots[at]):
            route.a_source, a_move_ns = walk.layouts[state[at]], walk.move_ns(a, state[at], option.a, option.a_cast)
            route.held_bytes -= walk.bytes_of(a, state[at]) * option.takes_as_it_is(route.a_source)
    route.moves[f"A to {option.a}"] += a_move_ns
    route.moves[f"B to {option.form[0]}"] += option.b_move_ns
    route.moves[_back(option.out)] += (not route.choice.hands_on) * option.out_move_ns


def _back(layout: Layout) -> str:
    return f"output back from {layout}"
