"""From a model's nodes to the groups of calls that the tuned module can tell apart, each with its search."""

import reprlib
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from fnmatch import fnmatchcase

from autotune.model.nodes import Model, Node
from autotune.model.picks import Job
from autotune.model.tuned import Calls
from autotune.support.listed import listed
from cost_models.attention.call import Attention
from cost_models.errors import InputError


def calls_of(model: Model, *, keep: Sequence[str] = (), only: Sequence[str] = ()) -> list[Calls]:
    """A model's distinct calls, in order of first appearance. `keep` and `only` are globs on the layers' names."""
    rows = [node for node in model.nodes if node.row is not None]
    if not rows:
        raise InputError("the input has a header but no rows; add a row for each matmul")
    if not any(node.workload for node in rows):
        cause = rows[0].error or "decode attention is not tuned; `autotune predict` prices it"
        raise InputError(f"none of the {len(rows):,} rows can be used; {rows[0].place}: {cause}")
    names = list(dict.fromkeys(node.name for node in rows if node.name))
    kept, chosen = _matching(keep, names, "--keep"), _matching(only, names, "--only")

    def why_kept(node: Node) -> str | None:
        if node.name in kept:
            return f"--keep names {node.name}"
        return f"--only leaves out {node.name or node.place}" if only and node.name not in chosen else None

    all_calls = []
    for (_, reserved_bytes), places in _groups(model).items():
        reasons = filter(None, (why_kept(model.nodes[at]) for at in places))
        all_calls.append(_calls(model, places, reserved_bytes, next(reasons, None)))
    return all_calls


def _matching(patterns: Iterable[str], names: Sequence[str], flag: str) -> set[str]:
    """A pattern that matches nothing is refused, since a mistyped `--keep` would let a guard be replaced."""
    found: set[str] = set()
    for pattern in patterns:
        if not (matches := [name for name in names if name == pattern or fnmatchcase(name, pattern)]):
            known = f"the layers are {listed(names)}" if names else "give the rows a `name` column"
            raise InputError(f"{flag} {reprlib.repr(pattern)} matches no layer's name; {known}")
        found.update(matches)
    return found


def _groups(model: Model) -> dict[tuple[Hashable, int], list[int]]:
    """The places of the nodes that have the same arguments, by those and by the most L1 that other tensors hold.

    The scenarios of a table are alternatives, so each reserves only its own L1.
    """
    keys: dict[int, tuple[Hashable, str | None]] = {}
    reserved: dict[Hashable, int] = defaultdict(int)
    for at, node in enumerate(model.nodes):
        if node.workload:
            config_counts = model.is_captured or isinstance(node.workload, Attention)  # it limits attention's pick
            arguments = node.workload, node.chip, node.baseline if config_counts else None
            keys[at] = arguments, None if model.is_captured else node.scenario
            reserved[keys[at]] = max(reserved[keys[at]], node.board.l1_reserved_bytes)
    groups = defaultdict(list)
    for at, key in keys.items():
        groups[key[0], reserved[key]].append(at)
    return groups


def _calls(model: Model, places: Sequence[int], reserved_bytes: int, kept: str | None) -> Calls:
    nodes = [model.nodes[at] for at in places]
    workload = nodes[0].workload
    assert workload
    names = tuple(dict.fromkeys(node.name for node in nodes if node.name))
    weights = [model.weights[key] for node in nodes for key in (node.weight, node.bias) if key]
    job = Job(
        workload=workload,
        board=nodes[0].board.with_overrides(l1_reserved_bytes=reserved_bytes),
        baselines=tuple(dict.fromkeys(node.baseline for node in nodes)),
        converts_weights=all(node.weight and not model.weights[node.weight].why_fixed for node in nodes),
        is_untraced=model.is_captured and not any(node.is_traced for node in nodes),
    )
    weight_names = tuple(dict.fromkeys((*(each.name for each in weights if each.name), *names)))
    return Calls(
        job=job,
        nodes=tuple(places),
        names=names,
        count=sum(node.count * node.passes for node in nodes),
        weight_names=weight_names or (workload.shape,),
        has_recorded_config=model.is_captured,
        is_padded=any(node.is_padded for node in nodes),
        activation_follows=any(node.activation_follows for node in nodes),
        kept=kept,
    )
