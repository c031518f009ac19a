"""What a user should know of how a model became rows."""

import difflib
import reprlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from autotune.readers.huggingface.attention_steps import CACHE_FORMAT
from autotune.readers.huggingface.blocks import activation_of
from autotune.readers.huggingface.layer_rules import LayerRule, names_layer
from autotune.readers.huggingface.phases import ModelPhase
from autotune.readers.huggingface.rows import ModelRow
from cost_models.vocabulary import Activation


def model_notes(phases: Sequence[ModelPhase], flags: Mapping[str, Any]) -> Iterator[str]:
    for phase in phases:
        facts = phase.tower.facts
        if phase.assumption:
            yield phase.assumption
        if facts.fused_gate_up and not facts.experts:
            yield "Gate and up are one matmul, so their activation is not fused: apply it after the matmul."
        elif activation_of(facts) is Activation.NONE and "diffusion" not in phase.tower.pattern:
            name = reprlib.repr(facts.activation) if facts.activation else f"of {phase.tower.model_type}"
            yield f"The activation {name} is not fused: apply it after the matmul."
        if any(layer.experts for layer in phase.layers):
            yield "Tokens are taken to spread evenly over the experts. The active ones run as one batched matmul."
            if facts.expert_bias:
                yield "The experts' biases are not fused: add them after the matmul."
    yield (
        "The ops between the matmuls are taken to run as in Tenstorrent's own models, with any KV cache in "
        f"{CACHE_FORMAT}. A capture shows those of your own code."
    )
    if "activation" in flags:
        yield f"--activation {flags['activation']} replaces the model's, in the layers that fuse one."


def rule_notes(rules: Sequence[LayerRule], rows: Sequence[ModelRow], *, all_phases: bool) -> Iterator[str]:
    """Patterns that reach no layer. With `--phase`, the rules of the other phases are meant to rest."""
    for rule in rules:
        names = list(dict.fromkeys(row.call.name for row in rows if rule.holds_in(row.phase)))
        if not names and all_phases:
            yield f"In the deployment file, {rule.place} changed nothing: no phase is {' or '.join(rule.phases)}."
        for pattern in rule.layers if names else ():
            if not any(names_layer(pattern, name) for name in names):
                close = difflib.get_close_matches(pattern, names, n=1, cutoff=0)[0]
                yield f"In the deployment file, {pattern!r} ({rule.place}) matches no layer; the nearest is {close}."
