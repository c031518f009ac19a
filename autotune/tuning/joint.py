"""The picks of a sweep whose rows are joined into a model."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache

from autotune.graph.calls import Call, Options
from autotune.graph.routes import Route, choose
from autotune.graph.weights import Store, convertible, overflows, shared_rows, stored_twice, weight_bytes
from autotune.search.tuning import NOTABLE_GAIN
from autotune.support.units import size
from autotune.tuning.jobs import Work
from autotune.tuning.options import options_of
from autotune.tuning.picks import Decision, Results
from cost_models.cycles import elementwise_ns, move_ns
from cost_models.cycles.calibration import Calibration
from cost_models.plans.layouts import Layout, Move
from cost_models.problem.hardware import Board
from cost_models.problem.tensors import TensorSpec

LEANER = 0.6  # after two failures, a call tries a plan with at most this share of the last one's L1


@dataclass(frozen=True)
class ModelPrices:
    calibration: Calibration

    def move_ns(self, move: Move, board: Board) -> float:
        return float(move_ns(move, board, self.calibration))

    def elementwise_ns(self, tensor: TensorSpec, layout: Layout, operands: int, board: Board) -> float:
        return float(elementwise_ns(tensor, layout, board, self.calibration, second=layout if operands > 1 else None))


class Joint:
    """Chooses for all rows together, and again after some have failed."""

    def __init__(self, work: Work, results: Results, *, seed: int) -> None:
        self.work, self.seed, self.prices = work, seed, ModelPrices(results.calibration)
        parts = map(results.part, range(len(work.jobs)))
        options = {at: options_of(part["options"]) for at, part in enumerate(parts) if "error" not in part}
        twins: dict[Hashable, int] = {}
        calls = {
            use.matmul.row: Call(
                options=options[use.job],
                allowed=_searched(options[use.job]),
                free_bytes=use.matmul.chip.l1_free_bytes - use.reserved_bytes,
                twins=twins.setdefault(use.twins, len(twins)),
                count=max(use.matmul.count, 1),
            )
            for use in work.uses
            if use.matmul and use.job in options
        }
        self.store = Store.of(work.ops, work.links)
        self.calls = convertible(work.ops, calls, self.store)
        self.routes: dict[int, Route] = {}
        self._failures: Counter[Hashable] = Counter()
        self._reasons: dict[Hashable, str] = {}
        lone = {row: replace(call, may_hand_on=False) for row, call in self.calls.items()}
        self._alone = self._chosen(lone | {row: lone[row].keeping_b() for row in shared_rows(work.ops, lone)})

    def decide(self) -> dict[int, Decision]:
        """By row."""
        self.routes = self._chosen(self.calls)
        if overflows(self.work.ops, self.calls, self.routes, self.store):
            self.calls = {row: call.not_growing_b() for row, call in self.calls.items()}
            self.routes = self._chosen(self.calls)
        return {
            row: Decision(
                option=route.choice.option,
                route=route,
                alone=self._alone[row],
                fallback=self._reasons.get(self.calls[row].twins),
                is_as_it_was=route.choice.option == self.calls[row].options.own,
            )
            for row, route in self.routes.items()
        }

    def fall_back(self, failed: Mapping[int, str], *, at_once: bool = False) -> None:
        """Those rows take their next best plan; then a leaner one that hands nothing on; and then what they had."""
        changed = {}
        for row, reason in failed.items():
            call, taken = self.calls[row], self.routes[row]
            if call.twins not in changed:
                self._reasons.setdefault(call.twins, reason)
                self._failures[call.twins] += 3 if at_once else 1
                changed[call.twins] = _after_failure(call, taken, self._failures[call.twins])
        self.calls |= {
            row: replace(call, allowed=changed[call.twins].allowed, may_hand_on=changed[call.twins].may_hand_on)
            for row, call in self.calls.items()
            if call.twins in changed
        }

    def notes(self) -> Iterable[str]:
        if yielding := {self.calls[row].twins for row in shared_rows(self.work.ops, self.calls) if self._yields(row)}:
            yield (
                f"{len(yielding):,} of the layers would be faster with the weight stored otherwise, but calls that "
                "share it would lose more. Every call counts as often as the input has it; to favour one phase, sweep "
                "it alone or give it more calls."
            )
        if twice := stored_twice(self.work.ops, self.routes):
            yield (
                f"The input stores {len(twice):,} of the weights, such as {twice[0]}, in two layouts or formats. "
                "That is kept, and both copies are counted."
            )
        for chip, (before, after) in weight_bytes(self.work.ops, self.calls, self.routes, self.store).items():
            if after > (capacity := self.store.capacity_bytes(chip)):
                yield (
                    f"The weights take {size(after)}, and do not fit the {size(capacity)} of DRAM of {chip.name}: "
                    "use a narrower --b-dtype, or more chips."
                )
            elif size(before) != size(after):
                yield f"The weights take {size(after)} of DRAM on {chip.name}, where they took {size(before)}."

    def _yields(self, row: int) -> bool:
        best, taken = self.calls[row].options.each[0], self.routes[row].option
        is_open = 0 in self.calls[row].allowed
        return is_open and best.form != taken.form and best.alone_ns * NOTABLE_GAIN < taken.cost_ns

    def _chosen(self, calls: Mapping[int, Call]) -> dict[int, Route]:
        return choose(self.work.ops, calls, self.prices, is_replayed=self.work.is_captured, seed=self.seed)


@cache
def _searched(options: Options) -> frozenset[int]:
    return frozenset(range(options.own))


def _after_failure(call: Call, taken: Route, failures: int) -> Call:
    """Only plans that beat the model's own call are worth another try. One must take the weight as it is stored,
    since other calls may share it.
    """
    each = call.options.each
    allowed = frozenset(at for at in call.allowed - {taken.choice.option} if each[at].alone_ns < call.own.cost_ns)
    if failures == 1 and taken.choice.hands_on and not allowed:
        return replace(call, may_hand_on=False)
    if failures > 1:
        allowed = frozenset(at for at in allowed if each[at].l1_bytes <= LEANER * taken.option.l1_bytes)
    if failures > 2 or not any(each[at].form == call.own.form for at in allowed):
        allowed = frozenset([call.options.own])
    return replace(call, allowed=allowed, may_hand_on=failures == 1 and call.options.own not in allowed)
