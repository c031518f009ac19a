"""The change list: each call that changes, with its settings, the reason, the saving and the code."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import polars as pl

from autotune.model.nodes import Node
from autotune.model.picks import Pick
from autotune.model.tuned import Decision, Tuned
from autotune.results.layer_table import CHANGE_SCHEMA
from autotune.search.choosing import may_stay
from autotune.tuning.attention import attention_change
from autotune.tuning.savings import baseline_of, is_change, saving
from codegen.ttnn_calls.call import config_fields
from codegen.ttnn_calls.config import ttnn_snippet
from codegen.ttnn_calls.spellings import SPELLINGS
from cost_models.attention.call import Attention
from cost_models.columns import Role, cells_of
from cost_models.families.common.case import Case

MORE_CORES = 1.25  # a pick's cores over its baseline's, from which they count as the reason
BY_HAND = "call tuned_matmuls' function of the same name there, or tuned_matmuls.install() when the program starts"
AFTER_WRAPPING = (
    "Any later update of it must go through the wrapped tensor, and any call that reads it through tuned_matmuls."
)
_STATUSES = ("changed", "by_hand", "worth_measuring")
_TENSORS = {"a": "A", "b": "B", "bias": "bias", "out": "output"}
_LESS_OF_A_TERM = {
    "math": "less math on the busiest core",
    "unpack": "less unpacking",
    "pack and reload": "fewer reloads of partial sums",
    "second op": "the bias or activation is fused",
    "output write": "less waiting for the output's writes",
    "between chunks": "fewer chunks to keep books on",
    "waiting for inputs": "less reading of K, V and any mask",
    "softmax": "less softmax on the busiest core",
    "pipeline fill": "a shorter start",
}


def changes_table(tuned: Tuned) -> pl.DataFrame:
    """A row for each line, or each layer, that changes or is worth measuring; the greatest saving first."""
    rows = [row for at, decision in enumerate(tuned.decisions) for row in _rows(tuned, at, decision)]
    order = pl.col("status").replace_strict(_STATUSES, range(len(_STATUSES)), return_dtype=pl.Int8)
    table = pl.DataFrame(rows, schema=CHANGE_SCHEMA)
    return table.sort(order, "saved_ns", descending=[False, True], nulls_last=True, maintain_order=True)


def _rows(tuned: Tuned, workload_id: int, decision: Decision) -> Iterator[dict[str, Any]]:
    pick = decision.pick or decision.worth_measuring
    lines: dict[object, list[Node]] = defaultdict(list)
    for node in (tuned.model.nodes[place] for place in decision.calls.nodes):
        if is_change(node, decision, pick):
            lines[node.name, node.scenario, node.site[:1], node.baseline].append(node)
    if not (pick and lines):
        return
    for nodes in lines.values():
        yield {"workload_id": workload_id, **_row(tuned, decision, pick, nodes), **_times(decision, pick, nodes)}


def _row(tuned: Tuned, decision: Decision, pick: Pick, nodes: Sequence[Node]) -> dict[str, Any]:
    """What changes for the nodes of one line."""
    job, node = decision.calls.job, nodes[0]
    status = "changed" if decision.pick else "worth_measuring"
    by_hand = f"{node.why_not_editable}: {BY_HAND}" if decision.pick and node.why_not_editable else None
    settings, code = attention_change(job, pick) if isinstance(job.workload, Attention) else _change(node, pick)
    return {
        "status": "by_hand" if by_hand else status,
        "name": node.name or job.workload.shape,
        "scenario": node.scenario,
        "place": _place(node),
        "count": sum(each.count for each in nodes),
        "settings": settings,
        "reason": _reason(baseline_of(node, decision), pick),
        "code": code,
        "weight": _weight_step(tuned, node, decision, pick) if pick.storage else None,
        "by_hand": by_hand,
    }


def _times(decision: Decision, pick: Pick, nodes: Sequence[Node]) -> dict[str, float | None]:
    """The mean time of one of the nodes' calls, and what they all save."""
    savings = [saving(node, decision, pick) for node in nodes]
    calls = [max(node.count, 1) for node in nodes]
    has_baseline = baseline_of(nodes[0], decision) is not None
    times: dict[str, float | None] = {}
    for name in ("before_ns", "after_ns"):
        times[name] = sum(count * getattr(each, name) for count, each in zip(calls, savings, strict=True)) / sum(calls)
    for name in ("saved_ns", "saved_low_ns", "saved_high_ns"):
        times[name] = sum(getattr(each, name) for each in savings) if has_baseline else None
    return times


def _place(node: Node) -> str | None:
    """The line that the layer's name stands for, and the line of the call itself if that is in a helper."""
    if not node.site:
        return None
    return node.place if node.place == str(node.site[0]) else f"{node.place}, through {node.site[0]}"


def _change(node: Node, pick: Pick) -> tuple[list[dict[str, str]], str]:
    """A matmul's settings that differ, and its code."""
    case = pick.case
    code = "# A generated kernel, which tuned_matmuls.py holds\n" if pick.is_generated else ttnn_snippet(case)
    return list(_settings(node.baseline.case(case.given, case.board) if node.baseline else None, case)), code


def _settings(old: Case | None, new: Case) -> Iterator[dict[str, str]]:
    """The settings that differ, in ttnn's own keywords. `old` is None for a call that leaves all to ttnn."""
    before, after = _config(old), _config(new)
    if before["config"] != after["config"]:  # the fields of two kinds of config do not compare, and the code has them
        before, after = {"config": before["config"]}, {"config": after["config"]}
    before |= cells_of(new.given, Role.NUMERICS) | {"throttle_level": old.plan.throttle_level if old else 0}
    after |= cells_of(new.workload, Role.NUMERICS) | {"throttle_level": new.plan.throttle_level}
    for move in new.moves:
        if move.source.differs_from(move.target):
            name, ends = f"{_TENSORS[move.tensor.name]} layout", (move.source, move.target)
            before[name], after[name] = reversed(ends) if move.tensor.name == "out" else ends
    for name, value in after.items():
        if before.get(name) != value:
            yield {"name": name, "old": str(before.get(name, "unset")), "new": str(value)}


def _config(case: Case | None) -> dict[str, Any]:
    if case is None or case.is_default:
        return {"config": f"core_grid {case.core_grid}" if case and case.core_grid else "ttnn's default"}
    if (spelling := SPELLINGS.get(case.plan.family)) is None or not spelling.config_class:
        return {"config": str(case.plan.family)}
    return {"config": spelling.config_class, **config_fields(case, spelling)}


def _reason(baseline: Pick | None, pick: Pick) -> str:
    """Why the call changes, in a few words: mostly, the term of its cycles that shrinks most."""
    if baseline is None:
        return "ttnn has no default for it"
    old, new = baseline.cells, pick.cells
    if not may_stay(baseline):
        return old["reason"] or old["hazard"] or "its config lies outside the limits that you set"
    reasons = [f"{new['b_dtype']} weights"] if new.get("b_dtype") != old.get("b_dtype") else []
    after = _cycles(new)
    shrinks = {name: cycles - after.get(name, 0) for name, cycles in _cycles(old).items()}
    term = max(shrinks, key=shrinks.__getitem__)
    if term in ("math", "unpack", "activation") and new["cores"] >= MORE_CORES * old["cores"]:
        reasons.append(f"{new['cores']} cores compute, not {old['cores']}")
    else:
        reasons.append(_LESS_OF_A_TERM.get(term, f"less {term}"))
    return ", and ".join(reasons)


def _cycles(cells: Mapping[str, Any]) -> dict[str, float]:
    return {term["name"]: term["cycles"] for term in cells["terms"]}


def _weight_step(tuned: Tuned, node: Node, decision: Decision, pick: Pick) -> str:
    steps = []
    for tensor, stored_as in pick.storage:
        weight = tuned.model.weights.get((node.weight if tensor == "b" else node.bias) or "")
        name = (weight and weight.name) or node.name or decision.calls.weight_names[0]
        where = f"at {weight.made_at}" if weight and weight.made_at else "where it is made"
        steps.append(
            f"Wrap {_TENSORS[tensor]} {where} in tuned_matmuls.weight(..., {name!r}), to store it as {stored_as}."
        )
    return " ".join([*steps, AFTER_WRAPPING])
