"""A model's calls as table rows, and the ops that join them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from autotune.readers.huggingface.layer_rules import Rule, names_layer
from autotune.readers.huggingface.mesh import Call
from autotune.readers.huggingface.phases import Phase
from autotune.readers.links import Link
from cost_models.vocabulary import Activation


@dataclass(kw_only=True)
class ModelRow:
    phase: Phase
    call: Call
    cells: dict[str, Any]
    pieces: int = 1  # of N, each a call of its own


def row_of(phase: Phase, call: Call, flags: Mapping[str, Any], rules: Iterable[Rule]) -> ModelRow:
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


def links_of(rows: Sequence[ModelRow]) -> Iterator[Link]:
    """A row reads another's output directly, or through a product that passes a layout on, or else through ops that
    get their tensors as they had them: norms, attention, routing and the like."""
    for scenario, numbered in groupby(enumerate(rows), lambda each: each[1].phase.name):
        made: set[str] = set()
        unread: list[str] = []
        for at, row in numbered:
            call = row.call
            inputs = dict.fromkeys((call.a,) if call.has_weight else (call.a, call.b))
            if missing := tuple(name for name in inputs if name not in made):
                reads = call.factors or tuple(unread)
                op = "multiply" if call.factors else f"the ops before {call.name}"
                yield Link(
                    op=op,
                    before_row=at,
                    reads=reads,
                    makes=missing,
                    scenario=scenario,
                    passes_layout=bool(call.factors),
                )
                unread = [name for name in unread if name not in reads]
            unread = [*(name for name in unread if name not in inputs), call.out]
            made |= {*inputs, call.out}
            after = ["concat"] * (row.pieces > 1) + [op for op, tensor in call.collectives if tensor == "out"]
            for op in after:
                yield Link(op=op, before_row=at + 1, reads=(call.out,), makes=(call.out,), scenario=scenario)
        yield Link(op="the ops after the last layer", before_row=at + 1, reads=tuple(unread), scenario=scenario)
