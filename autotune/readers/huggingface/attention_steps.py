"""The device ops of an attention block between its two projections, as Tenstorrent's own models run them."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from autotune.readers.huggingface.deployment import PhaseKind
from autotune.readers.huggingface.layers import Attending
from autotune.readers.huggingface.phases import DEFAULT_SOURCE_LEN, ModelPhase
from cost_models.ops.device_op import DeviceOp, OpTensor
from cost_models.vocabulary import TILE_SIDE, DataFormat, Memory

CACHE_FORMAT = DataFormat.BFP8


class OpCall(NamedTuple):
    """A device op of a block."""

    name: str
    op: DeviceOp
    share: float = 1  # of the block's layers, that run it


def op_call(name: str, op: str, *inputs: OpTensor, out: OpTensor | None = None, attributes: str = "") -> OpCall:
    """A call of that device op. With no `out`, the result is like the first input."""
    return OpCall(name, DeviceOp(name=op, inputs=inputs, outputs=(out or inputs[0],), attributes=attributes))


def attention_ops(phase: ModelPhase, heads: Attending, joined: OpTensor) -> Iterator[OpCall]:
    """`heads` are those of one chip, and `joined` is the result as the output projection takes it."""
    return _decoding(phase, heads, joined) if phase.stage is PhaseKind.DECODE else _prefilling(phase, heads, joined)


def _prefilling(phase: ModelPhase, heads: Attending, joined: OpTensor) -> Iterator[OpCall]:
    batch = joined.batches
    tokens = heads.tokens or joined.side(-2)
    is_causal = phase.stack == "decoder" and not heads.is_cross
    q = OpTensor(shape=(batch, heads.query.number, tokens, heads.query.size), dtype=joined.dtype)
    kv_len = (phase.run.context or DEFAULT_SOURCE_LEN) if heads.is_cross else tokens
    k = replace(q, shape=(batch, heads.key.number, kv_len, heads.query.size))
    fused = replace(q, shape=(batch, 1, tokens, q.side(-1) * (q.side(-3) + 2 * k.side(-3))))
    yield op_call("create_heads", "NlpCreateHeads", fused, out=q)
    if phase.tower.traits.has_rotary and not heads.is_cross:
        yield from (op_call(f"rotary_{name}", "RotaryEmbeddingLlama", each) for name, each in (("q", q), ("k", k)))
    if is_causal:
        cached = replace(k, dtype=CACHE_FORMAT)
        for name in "kv":
            yield op_call(f"cast_{name}", "Typecast", k, out=cached)
            yield op_call(f"fill_{name}_cache", "PagedFillCache", cached, cached)
        k = cached
    if not heads.is_dense:
        yield from _windows(phase, heads, op_call("sdpa", "SDPA", q, k, k, attributes=f"is_causal={is_causal}"))
    yield op_call(
        "concat_heads", "NLPConcatHeads", q, out=replace(joined, shape=(batch, 1, tokens, q.side(-3) * q.side(-1)))
    )


def _decoding(phase: ModelPhase, heads: Attending, joined: OpTensor) -> Iterator[OpCall]:
    users = joined.rows
    size = heads.cached_size or heads.query.size
    kv_heads = 1 if heads.cached_size else heads.key.number
    q = OpTensor(shape=(1, users, heads.query.number, size), memory=Memory.L1_HEIGHT_SHARDED, shard_cores=users)
    k = replace(q, shape=(1, users, kv_heads, size))
    fused = OpTensor(shape=(users, size * (q.side(-2) + 2 * kv_heads)), memory=Memory.L1_INTERLEAVED)
    kv_len = phase.tower.facts.encoder_tokens or DEFAULT_SOURCE_LEN if heads.is_cross else TILE_SIDE
    cache = OpTensor(shape=(users, kv_heads, kv_len, size), dtype=CACHE_FORMAT)
    yield op_call("create_heads", "NLPCreateQKVHeadsDecode", fused, out=q)
    if not heads.is_cross:
        if phase.tower.traits.has_rotary:
            yield from (op_call(f"rotary_{name}", "RotaryEmbeddingLlama", each) for name, each in (("q", q), ("k", k)))
        yield from (op_call(f"update_{name}_cache", "PagedUpdateCache", cache, k) for name in "kv")
    result = replace(q, memory=Memory.DRAM_INTERLEAVED)
    attributes = f"is_causal={not heads.is_cross}; paged_attention={not heads.is_cross}"
    yield from _windows(phase, heads, op_call("sdpa", "SdpaDecode", q, cache, cache, out=result, attributes=attributes))
    yield op_call("shard_heads", "InterleavedToSharded", result, out=q)
    by_heads = replace(joined, memory=Memory.L1_WIDTH_SHARDED, shard_cores=heads.query.number)
    yield op_call("concat_heads", "NLPConcatHeadsDecode", q, out=by_heads)
    if not joined.is_on_cores:
        yield op_call("unshard_heads", "ShardedToInterleaved", by_heads, out=joined)


def _windows(phase: ModelPhase, heads: Attending, call: OpCall) -> Iterator[OpCall]:
    """Attention in the layers that see everything, and in those with a sliding window."""
    traits = phase.tower.traits
    is_shorter = phase.stage is PhaseKind.DECODE or traits.window < call.op.source.side(-2)
    share = traits.sliding_share if heads.slides is None else float(heads.slides)
    share = share if traits.window and is_shorter and not heads.is_cross else 0
    sliding = replace(call.op, attributes=f"{call.op.attributes}; sliding_window_size={traits.window}")
    yield from (call._replace(share=1 - share), OpCall(f"sliding_{call.name}", sliding, share))
