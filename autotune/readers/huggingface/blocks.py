"""The blocks that transformers are made of: kinds of attention, MLPs, and mixtures of experts."""

import reprlib
from collections.abc import Iterable, Iterator
from dataclasses import replace

from autotune.readers.huggingface.facts import Facts
from autotune.readers.huggingface.layers import (
    Attending,
    HeadColumns,
    LayerBlock,
    LayerStep,
    ModelMatmul,
    hidden,
    inner,
    whole,
)
from cost_models.errors import InputError
from cost_models.vocabulary import Activation

FUSED_ACTIVATIONS = {
    **dict.fromkeys(("silu", "swish"), Activation.SILU),
    # ttnn's approximate GELU is far coarser than the tanh form, so that form gets the exact one.
    **dict.fromkeys(("gelu", "gelu_new", "gelu_fast", "gelu_python", "gelu_pytorch_tanh"), Activation.GELU),
    "relu": Activation.RELU,
}
_GATED = "gated-"  # T5 names the gate and the activation in one word
_SOFTMAX_ATTENTION = ("full_attention", "sliding_attention", "chunked_attention", "attention")


def activation_of(facts: Facts) -> Activation:
    return FUSED_ACTIVATIONS.get(facts.activation.removeprefix(_GATED), Activation.NONE)


def residual_branch(layers: Iterable[ModelMatmul]) -> list[ModelMatmul]:
    """The layers with a norm before the first, and the sum with the stream after the last."""
    first, *between, last = layers
    return [
        first._replace(before=(LayerStep.NORM, *first.before)),
        *between,
        last._replace(after=(*last.after, LayerStep.RESIDUAL)),
    ]


def attention_heads(facts: Facts) -> tuple[HeadColumns, HeadColumns]:
    """The heads of Q, and those of each of K and V."""
    size = facts.head_size or facts.hidden // facts.heads
    kv_heads = 1 if facts.multi_query and not facts.grouped_query else facts.kv_heads or facts.heads
    return HeadColumns(facts.heads, size), HeadColumns(kv_heads, size, may_repeat=True)


def attention(facts: Facts, block: LayerBlock, *, with_products: bool = False) -> Iterator[ModelMatmul]:
    """Q, K and V are one matmul, as in Tenstorrent's models. ttnn's attention op runs the two products after it."""
    query, key = attention_heads(facts)
    stream = hidden(facts.hidden)
    gate = (query,) if facts.query_gate else ()
    yield block.layer("qkv", stream, inner(query, *gate, key, key), bias=facts.qkv_bias)
    if with_products:
        yield block.layer("scores", whole(query.size), whole(block.m), heads=facts.heads)
        yield block.layer("context", whole(block.m), whole(query.size), heads=facts.heads, before=(LayerStep.SOFTMAX,))
    attends = Attending(query, key, is_dense=with_products)
    yield block.layer("out", inner(query), stream, bias=facts.out_bias, attends=attends)


def cross_attention(facts: Facts, block: LayerBlock) -> Iterator[ModelMatmul]:
    query, stream = inner(attention_heads(facts)[0]), hidden(facts.hidden)
    yield block.layer("q", stream, query, bias=facts.qkv_bias)
    attends = Attending(*attention_heads(facts), is_cross=True)
    yield block.layer("out", query, stream, bias=facts.out_bias, attends=attends)


def cross_keys(facts: Facts, block: LayerBlock) -> ModelMatmul:
    """K and V of the sequence that is attended to. They are computed once, and kept while decoding."""
    key = attention_heads(facts)[1]
    return block.layer("kv", hidden(facts.hidden), inner(key, key), bias=facts.qkv_bias)


def latent_attention(facts: Facts, block: LayerBlock) -> Iterator[ModelMatmul]:
    stream, a = hidden(facts.hidden), block.named("in")
    heads = HeadColumns(facts.heads, facts.key_size + facts.rotary_size)
    query = inner(heads)
    attends = Attending(heads, heads, cached_size=facts.kv_rank + facts.rotary_size)
    if facts.query_rank:
        yield block.layer("q_down", stream, whole(facts.query_rank), bias=facts.qkv_bias, a=a)
        yield block.layer("q_up", whole(facts.query_rank), query, before=(LayerStep.NORM,))
    else:
        yield block.layer("q", stream, query, a=a)
    yield block.layer("kv_down", stream, whole(facts.kv_rank + facts.rotary_size), bias=facts.qkv_bias, a=a)
    keys_and_values = inner(HeadColumns(facts.heads, facts.key_size + facts.value_size))
    yield block.layer("kv_up", whole(facts.kv_rank), keys_and_values, before=(LayerStep.NORM,))
    yield block.layer(
        "out", inner(HeadColumns(facts.heads, facts.value_size)), stream, bias=facts.out_bias, attends=attends
    )


def linear_attention(facts: Facts, block: LayerBlock) -> Iterator[ModelMatmul]:
    """A gated delta network: `z` gates the result, and `b` and `a` give each head's step and decay."""
    key = HeadColumns(facts.linear_key_heads, facts.linear_key_size, may_repeat=True)
    value = HeadColumns(facts.linear_value_heads, facts.linear_value_size)
    rates = HeadColumns(facts.linear_value_heads, 1)
    separate = {"qkv": inner(key, key, value), "z": inner(value), "b": inner(rates), "a": inner(rates)}
    fused = {"qkvz": inner(key, key, value, value), "ba": inner(rates, rates)}
    for name, width in (fused if facts.fused_linear_attention else separate).items():
        yield block.layer(name, hidden(facts.hidden), width, a=block.named("in"))
    yield block.layer("out", inner(value), hidden(facts.hidden), before=(LayerStep.RECURRENCE,))


def linear_attention_layers(facts: Facts) -> int:
    known = (*_SOFTMAX_ATTENTION, *(("linear_attention",) if facts.linear_value_heads else ()))
    if kinds := _one_for_each_layer(facts.attention_kinds, known, facts.layers):
        return kinds.count("linear_attention")
    return facts.layers - facts.layers // facts.full_attention_step if facts.linear_value_heads else 0


def mlp(facts: Facts, block: LayerBlock) -> Iterator[ModelMatmul]:
    width = facts.intermediate or int(facts.mlp_ratio * facts.hidden)
    stream = hidden(facts.hidden)
    up = block.layer("up", stream, inner(width), bias=facts.up_bias, a=block.named("in"))
    down = block.layer("down", inner(width), stream, bias=facts.down_bias)
    activation = activation_of(facts)
    activated = up._replace(
        activation=activation, after=(LayerStep.ACTIVATION,) if activation is Activation.NONE else ()
    )
    if facts.fused_gate_up:
        yield up._replace(name=block.named("gate_up"), n=inner(width, width), after=(LayerStep.ACTIVATION,))
        yield down._replace(before=(LayerStep.PRODUCT,))
    elif facts.gated or facts.activation.startswith(_GATED):
        gate = activated._replace(name=block.named("gate"))
        yield from (gate, up, down._replace(factors=(gate.out, up.out), before=(LayerStep.PRODUCT,)))
    else:
        yield from (activated, down._replace(a=up.out))


def mixture(facts: Facts, block: LayerBlock) -> Iterator[ModelMatmul]:
    """Tokens are taken to spread evenly over the experts, and the active ones run as one batched matmul."""
    stream = hidden(facts.hidden)
    width = facts.expert_intermediate or facts.intermediate
    yield block.layer("router", stream, whole(facts.experts), bias=facts.router_bias, after=(LayerStep.ROUTING,))
    routed = block.batch * block.m * min(facts.experts_per_token, facts.experts)
    active = min(facts.experts, routed)
    expert = replace(
        facts,
        intermediate=width,
        gated=facts.gated or facts.fused_gate_up,
        fused_gate_up=False,
        up_bias=facts.expert_bias,
        down_bias=facts.expert_bias,
    )
    first, *between, last = mlp(expert, block.part("expert")._replace(m=-(-routed // active), batch=active))
    for layer in (
        first._replace(before=(LayerStep.DISPATCH,)),
        *between,
        last._replace(after=(LayerStep.COMBINATION,)),
    ):
        yield layer._replace(experts=facts.experts)
    if shared_width := facts.shared_intermediate or facts.shared_experts * width:
        if facts.shared_gate:
            yield block.layer("shared_expert.weight", stream, whole(1))
        yield from mlp(replace(facts, intermediate=shared_width), block.part("shared_expert"))


def mixture_layers(facts: Facts) -> int:
    if not facts.experts:
        return 0
    if kinds := _one_for_each_layer(facts.mlp_kinds, ("dense", "sparse"), facts.layers):
        return kinds.count("sparse")
    if facts.sparse_layers:
        return len(set(range(facts.layers)).intersection(facts.sparse_layers))
    stepped = {at for at in range(facts.first_sparse_layer, facts.layers) if (at + 1) % facts.sparse_step == 0}
    return len(stepped.difference(facts.dense_layers))


def _one_for_each_layer(kinds: tuple[str, ...], known: tuple[str, ...], layers: int) -> tuple[str, ...]:
    if unknown := [kind for kind in kinds if kind not in known]:
        raise InputError(
            f"layers of the kind {reprlib.repr(unknown[0])} are not known for this type; "
            "record the model's matmuls with `autotune capture`"
        )
    if 0 < len(kinds) < layers:
        raise InputError(f"it has {layers} layers, but lists the kinds of {len(kinds)}; list them all")
    return kinds[:layers]
