"""The joint choice against brute force, on small random models with made-up times."""

import math
import random
from dataclasses import dataclass, replace
from itertools import product

import pytest

from autotune.graph import coupling
from autotune.graph.calls import Call, Choice, Option, Options
from autotune.graph.routes import choose
from autotune.graph.wiring import Matmul, wire
from autotune.readers.links import Link, Links
from cost_models import BOARDS, Workload
from cost_models.legality.residency import SECOND_OP_BUFFER_BYTES
from cost_models.plans.layouts import INTERLEAVED, Layout
from cost_models.vocabulary import DataFormat, Memory

BOARD, WORKLOAD = BOARDS["n150"], Workload(m=32, k=2048, n=2048)
HOME = INTERLEAVED[Memory.DRAM_INTERLEAVED]
SHARDED = [Layout.wrapped(Memory.L1_WIDTH_SHARDED, cores, 8, (1, 64 // cores)) for cores in (2, 8)]
FORMS = [(HOME, DataFormat.BF16), (Layout.wrapped(Memory.DRAM_WIDTH_SHARDED, 12, 12, (64, 6)), DataFormat.BF16)]
BYTES = {HOME: 0, SHARDED[0]: 32 * 2048, SHARDED[1]: 8 * 2048}


class Prices:
    def __init__(self, dice):
        self.moves = {pair: (pair[0] != pair[1]) * dice.randint(5, 30) for pair in product(BYTES, repeat=2)}
        self.elementwise = {layout: dice.randint(1, 12) for layout in BYTES}

    def move_ns(self, move, _board):
        return self.moves[move.source, move.target]

    def elementwise_ns(self, _tensor, layout, _operands, _board):
        return self.elementwise[layout]


@dataclass
class Model:
    """Each step is `out = op(inputs)`. A matmul's second input is its weight."""

    steps: list[tuple[str, ...]]
    calls: dict[int, Call]
    prices: Prices

    def routes(self):
        matmuls, links = [], []
        for out, op, *inputs in self.steps:
            if op == "matmul":
                names = dict(zip(("a", "b", "out"), (*inputs, out), strict=True))
                matmuls.append(Matmul(row=len(matmuls), workload=WORKLOAD, board=BOARD, **names))
            else:
                about = {"reads": tuple(inputs), "makes": (out,), "passes_layout": op in ("silu", "mul")}
                links.append(Link(op=op, before_row=len(matmuls), **about))
        return choose(wire(matmuls, Links(ops=tuple(links))), self.calls, self.prices)

    def cost_ns(self, choices):
        """Runs the model as the tuned module would. Infinite if a rule is broken."""
        kept, copies, agreed, total_ns, row, free_bytes = {}, {}, {}, 0, 0, 0
        for at, (out, op, *inputs) in enumerate(self.steps):
            needed_later = {name for step in self.steps[at + 1 :] for name in step[2:]}
            if op == "matmul":
                call, choice, source = self.calls[row], choices[row], kept.get(inputs[0], HOME)
                option, row, free_bytes = call.options.each[choice.option], row + 1, call.free_bytes
                total_ns += self.prices.moves[source, option.a] + option.cost_ns
                total_ns += 0 if choice.hands_on else self.prices.moves[option.out, HOME]
                needs = option.l1_bytes - BYTES[source] * (source == option.a)
                if (
                    copies.setdefault(inputs[1], option.form) != option.form
                    or agreed.setdefault(call.twins, choice) != choice
                ):
                    return math.inf
                result = option.out if choice.hands_on else None
            elif op != "norm" and len({kept.get(name) for name in inputs}) == 1 and inputs[0] in kept:
                result = kept[inputs[0]]
                total_ns += max(self.prices.elementwise[result] - self.prices.elementwise[HOME], 0)
                needs = BYTES[result] + SECOND_OP_BUFFER_BYTES
            else:
                total_ns += sum(self.prices.moves[kept.pop(name), HOME] for name in inputs if name in kept)
                result, needs = None, 0
            if needs + sum(map(BYTES.get, kept.values())) > free_bytes * (op != "norm"):
                return math.inf
            if result and out not in needed_later:  # it leaves the script as it was
                total_ns += self.prices.moves[result, HOME]
            kept = {name: layout for name, layout in (kept | {out: result}).items() if layout and name in needed_later}
        return total_ns

    def least_ns(self):
        menus = [[Choice(*pair) for pair in product(call.allowed, (False, True))] for call in self.calls.values()]
        return min(map(self.cost_ns, product(*menus)))


def model(script, seed, *, options=3, twins=None):
    dice = random.Random(seed)
    prices, steps = Prices(dice), [tuple(step.split()) for step in script.split(";")]

    def option(a, out, form, cost_ns):
        moves = {"a_move_ns": prices.moves[HOME, a], "out_move_ns": prices.moves[out, HOME]}
        l1_bytes = BYTES[a] + BYTES[out] + dice.randint(1, 50_000)
        return Option(cost_ns=cost_ns, l1_bytes=l1_bytes, a=a, out=out, form=form, b_bytes=1, **moves)

    def call(name):
        plain = option(HOME, HOME, FORMS[0], 100)
        others = [
            option(*dice.choices(SHARDED, k=2), dice.choice(FORMS), dice.randint(30, 90)) for _ in range(options - 1)
        ]
        free_bytes = SECOND_OP_BUFFER_BYTES + dice.randint(60_000, 250_000)
        each = Options((plain, *others, plain))
        return Call(options=each, allowed=frozenset(range(options)), free_bytes=free_bytes, twins=name)

    names = twins or range(sum(step[1] == "matmul" for step in steps))
    calls = {name: call(name) for name in dict.fromkeys(names)}
    return Model(steps, dict(enumerate(map(calls.get, names))), prices)


SCRIPTS = {
    "chain": "b matmul a w1; c matmul b w2; d matmul c w3; e matmul d w4",
    "chain with other ops": "b matmul a w1; c silu b; d matmul c w2; e norm d; f matmul e w3; g silu f",
    "gated": "g matmul x w1; u matmul x w2; s silu g; h mul s u; y matmul h w3",
    "fork": "b matmul a w1; c matmul b w2; d matmul b w3; e matmul c w4",
    "residual": "b matmul a w1; c matmul b w2; n norm c; d matmul n w3; e mul d b; f matmul e w4",
    "shared weights": "b matmul a w1; c matmul b w2; q matmul p w1; r matmul q w2",
}


def chosen_ns(case):
    """What the choice really costs, which must also be what its routes say."""
    routes = case.routes()
    cost_ns = case.cost_ns({row: route.choice for row, route in routes.items()})
    assert cost_ns == sum(route.option.cost_ns + sum(route.moves.values()) for route in routes.values())
    return cost_ns


@pytest.mark.parametrize("script", SCRIPTS.values(), ids=SCRIPTS)
def test_the_choice_is_that_of_brute_force(script):
    cases = [model(script, seed) for seed in range(12)]
    assert list(map(chosen_ns, cases)) == [case.least_ns() for case in cases]
    assert any(route.choice.hands_on for case in cases for route in case.routes().values())


def test_optuna_finds_the_forms_of_weights_that_are_too_many_to_try(monkeypatch):
    monkeypatch.setattr(coupling, "MAX_COMBINATIONS", 2)
    cases = [model(SCRIPTS["shared weights"], seed) for seed in range(12)]
    assert list(map(chosen_ns, cases)) == [case.least_ns() for case in cases]


def test_calls_that_cannot_be_told_apart_get_one_choice():
    cases = [model(SCRIPTS["chain"], seed, twins="abab") for seed in range(20)]
    ratios = [chosen_ns(case) / case.least_ns() for case in cases]
    assert max(ratios) < 1.05 and ratios.count(1) >= 18


def test_handing_on_never_costs_more_than_tuning_each_alone():
    script = ";".join(
        f"g{at} matmul x{at} a{at}; u{at} matmul x{at} b{at}; h{at} mul g{at} u{at}; x{at + 1} matmul h{at} c{at}"
        for at in range(6)
    )
    for seed in range(20):
        case = model(script, seed, options=6, twins="abc" * 6)
        alone = replace(case, calls={row: replace(call, may_hand_on=False) for row, call in case.calls.items()})
        assert chosen_ns(case) <= chosen_ns(alone) < math.inf
