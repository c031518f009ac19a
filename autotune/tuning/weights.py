"""A model's weights: which calls must agree on how they are stored, and what they take of DRAM."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence

from autotune.model.nodes import Model
from autotune.model.tuned import Calls, Decision
from autotune.support.units import size
from cost_models.problem.hardware import Board
from cost_models.problem.workload import GIB, Workload

REASONS_TOLD = 2


def sharing_weights(model: Model, all_calls: Sequence[Calls]) -> list[list[int]]:
    """The places of the calls, in groups whose weights are the same tensors, or are made alike by one expression."""
    leaders: dict[Hashable, Hashable] = {}

    def leader(key: Hashable) -> Hashable:
        while leaders.setdefault(key, key) != key:
            leaders[key] = leaders[leaders[key]]
            key = leaders[key]
        return key

    for at, calls in enumerate(all_calls):
        for node in (model.nodes[place] for place in calls.nodes):
            for tensor, key in (("b", node.weight), ("bias", node.bias)):
                if key and isinstance(node.op, Workload):
                    leaders[leader((model.weights[key].made_at or key, node.op.tensors[tensor]))] = leader(at)
    groups = defaultdict(list)
    for at in range(len(all_calls)):
        groups[leader(at)].append(at)
    return list(groups.values())


def has_room_to_convert(model: Model, calls: Calls) -> bool:
    """A weight is in DRAM twice for a moment while it is converted."""
    job = calls.job
    return (model.dram_used_bytes or 0) + job.matmul.b_bytes <= job.board.dram_gb * GIB


def weight_bytes(model: Model, decisions: Sequence[Decision]) -> dict[Board, tuple[int, int]]:
    """For each chip, what its named weights take of DRAM as they are given, and as they are chosen."""
    sizes: dict[Board, dict[Hashable, tuple[int, int]]] = defaultdict(dict)
    for decision in decisions:
        for node in (model.nodes[place] for place in decision.calls.nodes):
            if not (node.weight and isinstance(node.op, Workload) and node.reads[1]) or node.op.b_memory.in_l1:
                continue
            pick, copies, given = decision.pick, model.weights[node.weight].copies, node.op.tensors["b"]
            chosen_bytes = pick.cells["b_bytes"] if pick and pick.storage else given.bytes
            sizes[node.chip][node.weight, given] = copies * given.bytes, copies * chosen_bytes
    return {
        chip: (sum(before for before, _ in each.values()), sum(after for _, after in each.values()))
        for chip, each in sizes.items()
    }


def overflows(model: Model, decisions: Sequence[Decision]) -> bool:
    """Whether a model that fitted DRAM no longer does."""
    for chip, (before, after) in weight_bytes(model, decisions).items():
        used_bytes = model.dram_used_bytes or before
        if used_bytes <= chip.dram_gb * GIB < used_bytes - before + after:
            return True
    return False


def weight_notes(model: Model, decisions: Sequence[Decision]) -> Iterator[str]:
    for chip, (before, after) in weight_bytes(model, decisions).items():
        if after > (capacity := int(chip.dram_gb * GIB)):
            yield (
                f"The weights take {size(after)}, and do not fit the {size(capacity)} of DRAM of {chip.name}: "
                "use a narrower --b-dtype, or more chips."
            )
        elif size(before) != size(after):
            yield f"The weights take {size(after)} of DRAM on {chip.name}, where they took {size(before)}."


def fixed_weight_notes(model: Model) -> Iterator[str]:
    """Why weights were not free to be stored otherwise."""
    used = dict.fromkeys(node.weight for node in model.nodes if node.weight)
    reasons = Counter(reason for key in used if (reason := model.weights[key].why_fixed))
    if reasons:
        told = "; ".join(reason for reason, _ in reasons.most_common(REASONS_TOLD))
        yield f"{reasons.total():,} of the {len(used):,} weights must stay stored as they are: {told}."
