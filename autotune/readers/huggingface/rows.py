"""A model's calls as table rows, and the ops that join them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from autotune.model.nodes import Node
from autotune.readers.huggingface.attention_steps import OpCall
from autotune.readers.huggingface.layer_rules import LayerRule, names_layer
from autotune.readers.huggingface.mesh import ChipMatmul
from autotune.readers.huggingface.phases import ModelPhase
from autotune.readers.huggingface.steps import embedding, ops_after, ops_before
from cost_models.problem.workload import Workload
from cost_models.vocabulary import Activation


@dataclass(kw_only=True)
class ModelRow:
    """A matmul of one phase, with its cells in the table."""

    phase: ModelPhase
    call: ChipMatmul
    cells: dict[str, Any]
    pieces: int = 1  # of N, each a call of its own


def row_of(phase: ModelPhase, call: ChipMatmul, flags: Mapping[str, Any], rules: Iterable[LayerRule]) -> ModelRow:
    """The flags `activation` and `bias` replace what the model says, and rules have the last word."""
    cells: dict[str, Any] = {
        "name": f"{phase.name}.{call.name}",
        "count": call.calls,
        **{column: getattr(call, column) for column in ("m", "k", "n", "batch", "b_batched")},
        "bias": flags.get("bias", call.bias) if call.has_weight and not (call.b_batched or call.transpose_b) else False,
        "activation": call.activation
        if call.activation is Activation.NONE
        else flags.get("activation", call.activation),
        **{column: True for column in ("transpose_a", "transpose_b") if getattr(call, column)},
        "scenario": phase.name,
        "a_tensor": call.a,
        "b_tensor": call.b,
        "out_tensor": call.out,
    }
    for rule in rules:
        if rule.holds_in(phase) and any(names_layer(pattern, call.name) for pattern in rule.layers):
            cells |= rule.cells
    return ModelRow(phase=phase, call=call, cells=cells)


def _with_steps(row: ModelRow, node: Node, *, is_first: bool) -> Iterator[Node]:
    """A matmul's node, between those of the ops that come with it. One that cannot be read has none."""
    phase, call, workload = row.phase, row.call, node.op
    if not isinstance(workload, Workload):
        yield node
        return

    def op_nodes(ops: Iterable[OpCall], calls: int, block: str) -> Iterator[Node]:
        for name, op, share in ops:
            if count := round(calls * share):
                label = ".".join(filter(None, (phase.name, block, name)))
                yield Node(op=op, board=node.chip, name=label, count=count, scenario=phase.name, place=label)

    calls = node.count // row.pieces
    block = call.name.rpartition(".")[0] or call.name
    if is_first and phase.reads_tokens:
        yield from op_nodes([embedding(phase, call)], 1, "")
    yield from op_nodes(ops_before(phase, call, workload), calls, block)
    yield node
    yield from op_nodes(ops_after(phase, call, workload, row.pieces), calls, call.name)


def with_ops_between(rows: Sequence[ModelRow], nodes: Sequence[Node]) -> Iterator[Node]:
    """The rows' nodes, with the ops around each. A node with no op says which outputs reach the next row's inputs."""
    for scenario, pairs in groupby(zip(rows, nodes, strict=True), lambda pair: pair[0].phase.name):
        made: set[str] = set()
        unread: list[str] = []
        for row, node in pairs:
            call = row.call
            inputs = dict.fromkeys((call.a,) if call.has_weight else (call.a, call.b))
            if missing := tuple(name for name in inputs if name not in made):
                reads = call.factors or tuple(unread)
                yield Node(op=None, board=node.board, scenario=scenario, reads=reads, makes=missing)
                unread = [name for name in unread if name not in reads]
            yield from _with_steps(row, node, is_first=not made)
            unread = [*(name for name in unread if name not in inputs), call.out]
            made |= {*inputs, call.out}
