"""The choice across calls: one storage for each weight, and then a pick for each group of calls."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from autotune.model.nodes import Model
from autotune.model.picks import Job, Pick, PickRole, Storage
from autotune.model.tuned import Calls, Decision
from autotune.results.parts import Part
from autotune.search.choosing import LEAST_GAIN, gains_enough, may_stay, replacement
from autotune.search.picking import NOTABLE_GAIN
from autotune.tuning.storage import best_storage
from autotune.tuning.weights import has_room_to_convert, overflows, sharing_weights, weight_notes

LEANER = 0.6  # after two failures, a call tries a plan with at most this share of the last one's L1
MAX_FAILURES = 3  # after these, a call stays as it was
FAILED = "its picks failed in the replay: {}"


class FailedPick(NamedTuple):
    """A pick that failed when the script was replayed."""

    pick: Pick
    reason: str


class Decider:
    """Decides for all calls together, and again after some picks have failed."""

    def __init__(self, model: Model, all_calls: Sequence[Calls], parts: Callable[[Job], Part], *, seed: int) -> None:
        self._model, self._calls, self._parts, self._seed = model, all_calls, parts, seed
        self._failures: dict[int, list[FailedPick]] = defaultdict(list)
        self._yielding: set[int] = set()  # calls that would be faster with a shared weight stored otherwise

    def decide(self) -> list[Decision]:
        """The decisions, in the order of the calls.

        If padded layouts would take the model past its DRAM, no weight may grow.
        """
        decisions = self._decided(may_grow=True)
        return self._decided(may_grow=False) if overflows(self._model, decisions) else decisions

    def fall_back(self, failed: Mapping[int, FailedPick], *, at_once: bool = False) -> None:
        """Give the failed calls their next best plan, then one that needs much less L1, and then what they had."""
        for at, failure in failed.items():
            self._failures[at] += [failure] * (MAX_FAILURES if at_once else 1)

    def notes(self, decisions: Sequence[Decision]) -> Iterator[str]:
        if self._yielding:
            yield (
                f"{len(self._yielding):,} of the picks would be faster with the weight stored otherwise, but calls "
                "that share it would not gain. Every call counts as often as the input has it; to favour one phase, "
                "sweep it alone or give it more calls."
            )
        yield from weight_notes(self._model, decisions)

    def _decided(self, *, may_grow: bool) -> list[Decision]:
        decisions: dict[int, Decision] = {}
        self._yielding = set()
        for group in sharing_weights(self._model, self._calls):
            parts = {at: self._parts(self._calls[at].job) for at in group}
            options = {at: self._options(at, part, may_grow=may_grow) for at, part in parts.items()}
            alone = {at: replacement(options[at], parts[at].baseline_picks) for at in group}
            storages = {pick.storage if pick else () for pick in alone.values()}
            storage = storages.pop() if len(storages) == 1 else self._shared_storage(parts, options)
            for at, lone in alone.items():
                decisions[at] = self._decision(at, parts[at], options[at], storage)
                if _loses_by_sharing(lone, decisions[at]):
                    self._yielding.add(at)
        return [decisions[at] for at in range(len(self._calls))]

    def _options(self, at: int, part: Part, *, may_grow: bool) -> list[Pick]:
        calls, failures = self._calls[at], self._failures.get(at, [])
        if self._why_untouched(at, part):
            return []
        convertible = self._convertible(calls)
        return [
            pick
            for pick in part.picks
            if PickRole.OPTION in pick.roles and pick.is_routed
            if convertible.issuperset(tensor for tensor, _ in pick.storage)
            if may_grow or not pick.storage or pick.cells["b_bytes"] <= calls.job.matmul.b_bytes
            if all(pick.cells != each.pick.cells for each in failures)
            if len(failures) < 2 or pick.l1_bytes <= LEANER * failures[-1].pick.l1_bytes
        ]

    def _convertible(self, calls: Calls) -> set[str]:
        """Which of "b" and "bias" a pick for those calls may want stored otherwise."""
        model = self._model
        if not (calls.job.converts_weights and has_room_to_convert(model, calls)):
            return set()
        nodes = [model.nodes[place] for place in calls.nodes]
        if model.is_captured and not all(node.bias and not model.weights[node.bias].why_fixed for node in nodes):
            return {"b"}
        return {"b", "bias"}

    def _why_untouched(self, at: int, part: Part) -> str | None:
        """Why the calls stay as they are, whatever a pick would gain."""
        failures = self._failures.get(at, [])
        if len(failures) >= MAX_FAILURES:
            return FAILED.format(failures[0].reason)
        if self._model.is_captured and None in part.baselines:
            return "the config that ttnn chose for it is not modelled, so no gain can be predicted"
        return self._calls[at].kept

    def _shared_storage(self, parts: Mapping[int, Part], options: Mapping[int, Sequence[Pick]]) -> Storage:
        """The model's own config never meets a converted weight, so every call must gain from a conversion."""
        offers: dict[Storage, list[tuple[int, Pick]]] = {}
        for storage in dict.fromkeys([(), *(pick.storage for each in options.values() for pick in each)]):
            picks = {at: _pick_under(storage, options[at], part) for at, part in parts.items()}
            if not storage:
                picks = {at: pick or next(filter(None, parts[at].baseline_picks), None) for at, pick in picks.items()}
            if all(picks.values()):
                offers[storage] = [(max(self._calls[at].count, 1), pick) for at, pick in picks.items() if pick]
        return best_storage(offers, seed=self._seed) if offers else ()

    def _decision(self, at: int, part: Part, options: Sequence[Pick], storage: Storage) -> Decision:
        baselines, failures = part.baseline_picks, self._failures.get(at, [])
        unedited = _pick_under((), options, part)
        pick = _pick_under(storage, options, part) if storage else unedited
        decision = Decision(
            calls=self._calls[at],
            baselines=baselines,
            pick=pick,
            unedited=unedited,
            fallback=failures[0].reason if failures else None,
            error=part.error,
        )
        if pick and pick.is_generated:
            return replace(
                decision, stand_in=_pick_under(storage, [each for each in options if not each.is_generated], part)
            )
        if pick or part.error:
            return decision
        if not any(baselines) and not self._why_untouched(at, part):
            return replace(decision, error="ttnn has no default for it, and no plan takes its weight as other calls do")
        doubtful = [each for each in options if gains_enough(each, baselines, must_be_sure=False)]
        doubtful = [each for each in doubtful if not each.storage or not gains_enough(each, baselines)]
        worth_measuring = min(doubtful, key=lambda each: each.total_ns, default=None)
        failed = FAILED.format(failures[0].reason) if failures else None
        kept = self._why_untouched(at, part) or failed or _why_no_gain(worth_measuring, options, baselines)
        return replace(decision, worth_measuring=worth_measuring, kept=kept)


def _loses_by_sharing(alone: Pick | None, decision: Decision) -> bool:
    """Whether the calls would be notably faster if their weight were stored for them alone."""
    if not (alone and alone.storage and decision.shown):
        return False
    return alone.total_ns * NOTABLE_GAIN < decision.shown.total_ns


def _pick_under(storage: Storage, options: Sequence[Pick], part: Part) -> Pick | None:
    return replacement([each for each in options if each.storage == storage], part.baseline_picks, or_stay=not storage)


def _why_no_gain(worth_measuring: Pick | None, options: Sequence[Pick], baselines: Sequence[Pick | None]) -> str:
    if worth_measuring:
        return "a faster plan is predicted, but not surely enough: it is worth measuring"
    if not all(map(may_stay, baselines)):
        return "no plan suits it and all the calls that have the same arguments or weight"
    ratios = [speedup.ratio for each in options if not each.storage for speedup in each.speedups if speedup]
    if len(baselines) > 1 and max(ratios, default=1) >= NOTABLE_GAIN:
        return (
            "these rows have the same arguments, so they get one plan, and none gains for them all; swept alone, "
            f"one of them could gain {max(ratios):.2f}x"
        )
    return f"no plan that adds no risk is predicted to gain {LEAST_GAIN - 1:.0%}"
