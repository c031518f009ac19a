"""How near a call of attention lies to real timings. Widths are half of a 90% interval, in the logarithm of time."""

from collections.abc import Iterator, Mapping, Sequence

from cost_models.attention import changes
from cost_models.attention.call import Attention, AttentionHeads
from cost_models.attention.case import AttentionCase
from cost_models.cycles.calibration import Backing
from cost_models.cycles.evidence import Doubt, doublings_beyond
from cost_models.plans.arrays import Ints, occurs, select
from cost_models.problem.hardware import Board

ENOUGH_CALLS = 3  # a trait that this many distinct timed calls had adds no doubt
UNTIMED_TRAIT = 0.2  # with n timed calls, a trait adds 1 / (1 + n) of it
PER_DOUBLING = 0.1  # of a size, beyond the timed ones
ODD_Q_CHUNK, ODD_K_CHUNK = 0.06, 0.1
UNTIMED_FORWARDING = 0.25
POSSIBLE_FORWARDING = 0.12  # with no release named, and so with the price of the older ones


def traits_of(call: AttentionHeads, board: Board) -> list[str]:
    """What sets a call apart, in words that follow "attention"."""
    traits = [f"on {board.chip.name.title()}", f"at {call.fidelity}", f"with {call.kv_dtype} K and V"]
    if call.window:
        traits.append("with a window")
    if call.page:
        traits.append("with a paged cache")
    if not isinstance(call, Attention):
        return traits
    if call.mask_dtype:
        traits.append("with a mask and fp32 sums" if call.fp32_acc else "with a mask, and without fp32 sums")
    if call.sink:
        traits.append("with a sink")
    if any(memory.in_l1 for _, _, memory in call.tensors):
        traits.append("with tensors in L1")
    return traits


def sizes_of(case: AttentionCase) -> dict[str, Ints]:
    plans = case.plans
    return {"head_dim": case.workload.head_dim, "q_chunk": plans.q_chunk, "k_chunk": plans.k_chunk}


def unlike_timings(kind: str, traits: Sequence[str], sizes: Mapping[str, Ints], backing: Backing) -> Iterator[Doubt]:
    """The ways in which a call of that kind, such as "decode attention", is unlike those that were timed."""
    for trait in traits:
        if (calls := backing.traits.get(trait, 0)) < ENOUGH_CALLS:
            few = f"only {calls} of the timed calls of {kind} ran {trait}" if calls else f"no timing of {kind} {trait}"
            yield Doubt(trait, UNTIMED_TRAIT / (1 + calls), few)
    for name, size in sizes.items():
        low, high = backing.sizes[name]
        if occurs((size < low) | (size > high)):
            width = PER_DOUBLING * doublings_beyond(size, low, high)
            yield Doubt(name, width, f"the timings of {kind} have {name} from {low:,} to {high:,}")


def doubts_of(case: AttentionCase, backing: Backing) -> Iterator[Doubt]:
    yield from unlike_timings("attention", traits_of(case.workload, case.board), sizes_of(case), backing)
    for name, tiles, width in (
        ("q_chunk", case.plans.q_tiles, ODD_Q_CHUNK),
        ("k_chunk", case.plans.k_tiles, ODD_K_CHUNK),
    ):
        if occurs(is_odd := (tiles % 2 == 1) & (tiles > 1)):
            reason = f"few timings have a {name} of an odd number of tiles, which leaves ttnn smaller subblocks"
            yield Doubt(f"odd {name}", select(is_odd, width, 0.0), reason)
    if not occurs(case.forwards_causally):
        return
    untimed = f"the causal forwarding of K and V, which ttnn {changes.CAUSAL_FORWARDING.since} has here, is untimed"
    if case.board.ttnn_version:
        width, priced = UNTIMED_FORWARDING, "from its kernel"
    else:
        width, priced = POSSIBLE_FORWARDING, "only where ttnn_version names that release"
    yield Doubt("forwarding", select(case.forwards_causally, width, 0.0), f"{untimed}, and priced {priced}")
