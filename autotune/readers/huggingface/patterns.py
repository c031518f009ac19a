"""The few ways in which models are put together from blocks."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from autotune.readers.huggingface import blocks, mixed_blocks
from autotune.readers.huggingface.blocks import residual_branch
from autotune.readers.huggingface.facts import Facts
from autotune.readers.huggingface.layers import Attending, LayerBlock, LayerStep, ModelMatmul, hidden, inner, whole
from cost_models.vocabulary import Activation


class StackInput(NamedTuple):
    """What goes through a stack of layers in one step."""

    batch: int
    tokens: int  # of each sequence; of an image, its patches
    context: int = 0  # tokens of the other sequence, where this step computes their keys and values
    logits: int = 1  # tokens of each sequence that need them

    def block(self, calls: int, tokens: int | None = None) -> LayerBlock:
        return LayerBlock("", calls, self.tokens if tokens is None else tokens, self.batch)

    def once_a_sequence(self, calls: int) -> LayerBlock:
        return LayerBlock("", calls, self.batch)


Stack = Callable[[Facts, StackInput], Iterator[ModelMatmul]]


def decoder(facts: Facts, run: StackInput) -> Iterator[ModelMatmul]:
    crossing = len(set(range(facts.layers)).intersection(facts.cross_layers))
    linear = blocks.linear_attention_layers(facts)
    block = run.block(facts.layers)
    yield from _self_attention(facts, block._replace(calls=facts.layers - crossing - linear))
    yield from residual_branch(blocks.linear_attention(facts, block.part("linear_attention", linear)))
    if run.context:
        yield blocks.cross_keys(facts, run.block(crossing, run.context).part("cross_attention"))
    yield from residual_branch(blocks.cross_attention(facts, block.part("cross_attention", crossing)))
    yield from _feed_forward(facts, block)
    if facts.layer_input_size:
        yield from mixed_blocks.layer_inputs(facts, block.part("layer_input"))
    if facts.streams:
        yield from mixed_blocks.stream_mixing(facts, block.part("streams"))
    yield _lm_head(facts, run)


def encoder(facts: Facts, run: StackInput) -> Iterator[ModelMatmul]:
    block = run.block(facts.layers + facts.global_layers)
    yield from residual_branch(blocks.attention(facts, block.part("attention"), with_products=facts.dense_attention))
    yield from _feed_forward(facts, block)


def source_encoder(facts: Facts, run: StackInput) -> Iterator[ModelMatmul]:
    """The encoder of an encoder-decoder, and the keys and values that each layer of the decoder takes from it."""
    yield from encoder(facts, run)
    facts = _of_the_decoder(facts)
    yield blocks.cross_keys(facts, run.block(facts.layers).part("cross_attention"))


def target_decoder(facts: Facts, run: StackInput) -> Iterator[ModelMatmul]:
    facts = _of_the_decoder(facts)
    block = run.block(facts.layers)
    yield from residual_branch(blocks.attention(facts, block.part("attention")))
    yield from residual_branch(blocks.cross_attention(facts, block.part("cross_attention")))
    yield from _feed_forward(facts, block)
    yield _lm_head(facts, run)


def vision(facts: Facts, run: StackInput) -> Iterator[ModelMatmul]:
    values = whole(math.prod(facts.patch_size) * facts.patch_frames * facts.channels)
    patches = run.block(1, run.tokens * facts.tiles)
    yield patches.layer("patch_embedding", values, hidden(facts.hidden), bias=facts.patch_bias)
    yield from encoder(facts, run._replace(tokens=image_tokens(facts, run.tokens)))
    if facts.merge_side:
        square = facts.merge_side**2
        merger = run.block(1 + len(facts.merged_layers), -(-run.tokens // square)).part("merger")
        width = square * facts.hidden
        up = merger.layer("up", whole(width), inner(width), bias=True, activation=Activation.GELU)
        yield from (up, merger.layer("down", inner(width), hidden(facts.merged_size), bias=True, a=up.out))


def image_tokens(facts: Facts, patches: int) -> int:
    tokens = patches + facts.class_tokens + facts.register_tokens
    return facts.tiles * -(-tokens // facts.tokens_multiple) * facts.tokens_multiple


def joint_diffusion(facts: Facts, run: StackInput) -> Iterator[ModelMatmul]:
    """Flux: image and text first have weights of their own and attend together, then share single blocks."""
    facts = _of_a_diffusion_transformer(facts)
    stream, heads = hidden(facts.hidden), blocks.attention_heads(facts)[0]
    joint = Attending(heads, heads, tokens=run.tokens + run.context)
    yield from _embedding(facts, run.once_a_sequence(1 + facts.guidance).part("time"), facts.time_size, Activation.SILU)
    yield from _embedding(facts, run.once_a_sequence(1).part("pooled_text"), facts.pooled_size, Activation.SILU)
    for name, tokens, values in (("image", run.tokens, facts.channels), ("text", run.context, facts.text_size)):
        block = run.block(facts.layers, tokens).part(name)
        yield block._replace(calls=1).layer("embedding", whole(values), stream, bias=True)
        yield _modulation(facts, run.once_a_sequence(facts.layers).part(name), 6)
        qkv, out = residual_branch(blocks.attention(facts, block.part("attention")))
        yield from (qkv, out._replace(attends=joint if name == "image" else None))
        yield from residual_branch(blocks.mlp(facts, block.part("mlp")))
    single = run.block(facts.single_layers, run.tokens + run.context).part("single")
    width = 4 * facts.hidden
    yield _modulation(facts, run.once_a_sequence(facts.single_layers).part("single"), 3)
    yield single.layer(
        "qkv", stream, inner(heads, heads, heads), bias=True, a=single.named("in"), before=(LayerStep.NORM,)
    )
    yield single.layer("up", stream, inner(width), bias=True, activation=Activation.GELU, a=single.named("in"))
    yield single.layer("out", inner(heads, width), stream, bias=True, attends=joint, after=(LayerStep.RESIDUAL,))
    yield _modulation(facts, run.once_a_sequence(1).part("final"), 2)
    yield _prediction(facts, run)


def cross_diffusion(facts: Facts, run: StackInput) -> Iterator[ModelMatmul]:
    """Wan: the video attends to itself, and then to the text."""
    facts = _of_a_diffusion_transformer(facts)
    block = run.block(facts.layers)
    time = run.once_a_sequence(1).part("time")
    values = whole(math.prod(facts.patch_size) * facts.channels)
    yield run.block(1).layer("patch_embedding", values, hidden(facts.hidden), bias=True)
    yield from _embedding(facts, time, facts.time_size, Activation.SILU)
    yield _modulation(facts, time, 6)
    yield from _embedding(facts, run.block(1, run.context).part("text"), facts.text_size, Activation.GELU)
    yield from residual_branch(blocks.attention(facts, block.part("attention")))
    yield blocks.cross_keys(facts, run.block(facts.layers, run.context).part("cross_attention"))
    yield from residual_branch(blocks.cross_attention(facts, block.part("cross_attention")))
    yield from residual_branch(blocks.mlp(facts, block.part("mlp")))
    yield _prediction(facts, run)


# For each pattern, its stacks. Together they hold every weight once.
PATTERNS: dict[str, dict[str, Stack]] = {
    "decoder": {"decoder": decoder},
    "encoder": {"encoder": encoder},
    "encoder_decoder": {"encoder": source_encoder, "decoder": target_decoder},
    "vision": {"vision": vision},
    "joint_diffusion": {"denoiser": joint_diffusion},
    "cross_diffusion": {"denoiser": cross_diffusion},
}


def _self_attention(facts: Facts, block: LayerBlock) -> Iterator[ModelMatmul]:
    if facts.attention_variants:
        yield from mixed_blocks.varied_attention(facts, block)
    elif facts.out_groups:
        yield from residual_branch(mixed_blocks.compressed_attention(facts, block.part("attention")))
    else:
        attention = blocks.latent_attention if facts.kv_rank else blocks.attention
        yield from residual_branch(attention(facts, block.part("attention")))
    if facts.indexed_layers:
        yield from mixed_blocks.indexer(facts, block.part("indexer", facts.indexed_layers))


def _feed_forward(facts: Facts, block: LayerBlock) -> Iterator[ModelMatmul]:
    sparse = blocks.mixture_layers(facts)
    dense = block.calls - facts.wide_layers - (0 if facts.experts_beside_mlp else sparse)
    yield from residual_branch(blocks.mlp(facts, block.part("mlp", dense)))
    if facts.wide_layers:
        wide = replace(facts, intermediate=2 * facts.intermediate)
        yield from residual_branch(blocks.mlp(wide, block.part("wide_mlp", facts.wide_layers)))
    if sparse:
        yield from residual_branch(blocks.mixture(facts, block._replace(calls=sparse)))


def _lm_head(facts: Facts, run: StackInput) -> ModelMatmul:
    block = LayerBlock("", 1, run.batch * run.logits)
    width = hidden(facts.head_width or facts.hidden)
    return block.layer(
        "lm_head", width, inner(facts.vocabulary), bias=facts.head_bias, is_gathered=True, before=(LayerStep.NORM,)
    )


def _of_the_decoder(facts: Facts) -> Facts:
    return replace(
        facts,
        layers=facts.decoder_layers or facts.layers,
        heads=facts.decoder_heads or facts.heads,
        intermediate=facts.decoder_intermediate or facts.intermediate,
    )


def _of_a_diffusion_transformer(facts: Facts) -> Facts:
    return replace(facts, hidden=facts.heads * facts.head_size, activation="gelu")


def _embedding(facts: Facts, block: LayerBlock, values: int, activation: Activation) -> Iterator[ModelMatmul]:
    up = block.layer("up", whole(values), inner(facts.hidden), bias=True, activation=activation)
    yield from (up, block.layer("down", inner(facts.hidden), hidden(facts.hidden), bias=True, a=up.out))


def _modulation(facts: Facts, block: LayerBlock, vectors: int) -> ModelMatmul:
    """The shifts, scales and gates that the timestep sets."""
    return block.layer("modulation", hidden(facts.hidden), inner(vectors * facts.hidden), bias=True, is_gathered=True)


def _prediction(facts: Facts, run: StackInput) -> ModelMatmul:
    values = math.prod(facts.patch_size) * (facts.out_channels or facts.channels)
    return run.block(1).layer("final.out", hidden(facts.hidden), whole(values), bias=True)
