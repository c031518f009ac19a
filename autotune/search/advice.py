"""What a user should know of a winner, in sentences: what it changes, and what other choices would gain."""

from collections.abc import Iterator

from autotune.model.picks import Pick, PickRole
from autotune.search.choosing import may_stay
from autotune.search.objective import ERROR_GROWTH
from autotune.search.tuning import Tuning
from autotune.support.units import duration
from autotune.support.wording import error_share
from cost_models.columns import Role, cells_of
from cost_models.evaluation import Evaluation
from cost_models.plans.layouts import Move
from cost_models.problem.releases import NEWEST

TENSOR_NAMES = {"a": "A", "b": "B", "bias": "the bias", "out": "the output"}


def notes(tuning: Tuning) -> list[str]:
    return [*_on_default(tuning), *changes(tuning.evaluations[tuning.best]), *_on_winner(tuning), *alternatives(tuning)]


def changes(pick: Evaluation) -> Iterator[str]:
    """What the pick does to the tensors and numerics that the user gave."""
    given, used = cells_of(pick.case.given, Role.NUMERICS), cells_of(pick.workload, Role.NUMERICS)
    if changed := [f"{name} {given[name]} -> {used[name]}" for name in given if given[name] != used[name]]:
        yield f"Your numerics are changed: {', '.join(changed)}."
    for once in (False, True):
        steps = [_in_words(move) for move in pick.case.moves if move.once == once]
        if steps and once:
            yield f"Converted once, when the weights are loaded: {'; '.join(steps)}."
        elif steps:
            yield f"Moved at every call, in a predicted {duration(pick.move_ns)} that is counted: {'; '.join(steps)}."


def _in_words(move: Move) -> str:
    ends = []
    if move.dtype is not move.tensor.dtype:
        ends.append(str(move.dtype))
    if move.source.differs_from(move.target):
        ends.append(str(move.target))
    return f"{TENSOR_NAMES[move.tensor.name]} to {' in '.join(ends)}"


def alternatives(tuning: Tuning) -> Iterator[str]:
    """Faster plans that lost, each with what would let it win."""

    def gain(other: Pick) -> str:
        return f"predicted {tuning.best.total_ns / other.total_ns:.2f}x as fast"

    if other := tuning.first(PickRole.WORTH_MEASURING):
        yield (
            f"Worth measuring: a {other.plan.family} plan is {gain(other)}, but fewer timings back it. "
            "--risk 0 picks by predicted time alone."
        )
    if other := tuning.first(PickRole.PAST_BOUND):
        yield (
            f"With an error of {error_share(other.error)}, a plan is {gain(other)}: "
            f"--max-error {other.error * 1.01:.3g} allows it."
        )
    if other := tuning.first(PickRole.ON_NEWEST):
        yield f"On ttnn {NEWEST} alone, a {other.plan.family} plan is {gain(other)}: give --ttnn-version {NEWEST}."
    if other := tuning.first(PickRole.WITH_DI_DT):
        yield (
            f"On {other.cells['cores']} cores, a plan is {gain(other)}, but some Wormhole cards hang with such plans: "
            "if yours does not, add --allow di_dt."
        )
    if other := tuning.first(PickRole.UNMOVED):
        plan = "the winner" if other is tuning.best else f"a {other.plan.family} plan"
        yield (
            f"If its neighbours supplied and took any layout, {plan} would need no moves, and take a predicted "
            f"{duration(other.predicted_ns)}."
        )


def _on_default(tuning: Tuning) -> Iterator[str]:
    best, default = tuning.best, tuning.default
    if default is None:
        yield "ttnn has no default config that it would accept for this workload."
    elif hazards := tuning.evaluations[default].verdict.hazards:
        yield f"ttnn's default is a hazard: {hazards[0].message}."
    elif not may_stay(default) and default.total_ns < best.total_ns:
        yield "ttnn's default is predicted faster, but lies outside the limits that you set."


def _on_winner(tuning: Tuning) -> Iterator[str]:
    best = tuning.best
    if best.is_timed:
        yield f"The winner competed at the {duration(best.cost.kernel_ns)} that a card measured."
    if not tuning.keeps_bound:
        yield (
            f"No plan keeps the error within {ERROR_GROWTH} times the present "
            f"{error_share(tuning.objective.bound.present_error)}, so the most exact one wins."
        )
    if best.is_generated and tuning.best_for_ttnn:
        yield "Only the bundle runs the winner. The snippet is the best plan that ttnn can run."
