"""The blocks of models whose layers are not all alike: Gemma 4, and DeepSeek's sparse and compressed attention."""

from collections.abc import Iterator
from dataclasses import replace

from autotune.readers.huggingface import blocks
from autotune.readers.huggingface.blocks import residual_branch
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


def varied_attention(facts: Facts, block: LayerBlock) -> Iterator[ModelMatmul]:
    """Each variant is a block of its own, named for what sets it apart."""
    stream = hidden(facts.hidden)
    names: list[str] = []
    for variant, layers in facts.attention_variants:
        name = f"{'' if variant.projections else 'shared_'}{'sliding' if variant.slides else 'full'}_attention"
        own = block.part(f"{name}_{names.count(name) + 1}" if name in names else name, layers)
        names.append(name)
        query, key = blocks.attention_heads(replace(facts, head_size=variant.head_size, kv_heads=variant.kv_heads))
        qkv = own.layer("qkv", stream, inner(query, *(key, key)[: variant.projections]), bias=facts.qkv_bias)
        attends = Attending(query, key, slides=variant.slides)
        yield from residual_branch((qkv, own.layer("out", inner(query), stream, bias=facts.out_bias, attends=attends)))


def layer_inputs(facts: Facts, block: LayerBlock) -> Iterator[ModelMatmul]:
    """Each layer gates an embedding of its own into the stream."""
    stream, size = hidden(facts.hidden), facts.layer_input_size
    yield block._replace(calls=1).layer("projection", stream, whole(facts.layers * size))
    gate = block.layer("gate", stream, whole(size), activation=blocks.activation_of(facts))
    yield from residual_branch((gate, block.layer("down", whole(size), stream, before=(LayerStep.PRODUCT,))))


def indexer(facts: Facts, block: LayerBlock) -> Iterator[ModelMatmul]:
    """The matmuls of an indexer, which scores the earlier tokens so that attention reads only the best of them."""
    stream, size = hidden(facts.hidden), facts.index_size
    yield block.layer("q", whole(facts.query_rank), whole(facts.index_heads * size))
    if facts.out_groups:
        yield from _compressor(facts, block, 2 * size)
    else:
        yield block.layer("k", stream, whole(size))
    yield block.layer("weights", stream, whole(facts.index_heads), after=(LayerStep.SELECTION,))


def compressed_attention(facts: Facts, block: LayerBlock) -> Iterator[ModelMatmul]:
    """One head serves as key and value. The output goes down in groups of heads, and then up again."""
    stream = hidden(facts.hidden)
    query = HeadColumns(facts.heads, facts.head_size)
    size = facts.head_size
    yield block.layer("q_down", stream, whole(facts.query_rank), a=block.named("in"))
    yield block.layer("q_up", whole(facts.query_rank), inner(query), before=(LayerStep.NORM,))
    yield block.layer("kv", stream, whole(size), a=block.named("in"))
    yield from _compressor(facts, block.part("compressor", facts.indexed_layers), 2 * size)
    yield from _compressor(facts, block.part("heavy_compressor", facts.compressed_layers), size)
    groups = block._replace(calls=block.calls * facts.out_groups)
    width = facts.heads * size // facts.out_groups
    yield groups.layer("out_down", inner(width), whole(facts.out_rank))
    yield block.layer("out", inner(facts.out_groups * facts.out_rank), stream, before=(LayerStep.COMPRESSED_ATTENTION,))


def _compressor(facts: Facts, block: LayerBlock, size: int) -> Iterator[ModelMatmul]:
    return (block.layer(name, hidden(facts.hidden), whole(size), a=block.named("in")) for name in ("kv", "gate"))


def stream_mixing(facts: Facts, block: LayerBlock) -> Iterator[ModelMatmul]:
    """Several residual streams run side by side, and each branch and the head work out how to mix them."""
    streams = hidden(facts.streams * facts.hidden)
    yield block._replace(calls=2 * block.calls).layer("branch", streams, whole((2 + facts.streams) * facts.streams))
    yield block._replace(calls=1).layer("head", streams, whole(facts.streams))
