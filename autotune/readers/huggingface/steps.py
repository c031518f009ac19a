"""The device ops before and after each matmul of a model: norms, sums, attention, routing and collectives."""

from collections.abc import Iterator
from dataclasses import replace

from autotune.readers.huggingface.attention_steps import OpCall, attention_ops, op_call
from autotune.readers.huggingface.deployment import PhaseKind
from autotune.readers.huggingface.layers import LayerStep
from autotune.readers.huggingface.mesh import ChipMatmul
from autotune.readers.huggingface.phases import ModelPhase
from cost_models.ops.device_op import UNPACKS_BROADCASTS, DeviceOp, OpTensor
from cost_models.problem.workload import Workload
from cost_models.vocabulary import TILE_SIDE, Memory

NORM_CORES = 32  # that a single row of tiles is sharded over
RING_CHIPS = 8  # from which the chips along an axis are taken to close a ring
_COLLECTIVES = {"all_reduce": "AllReduce", "all_gather": "AllGather", "all_to_all": "AllToAll"}


def ops_before(phase: ModelPhase, call: ChipMatmul, workload: Workload) -> Iterator[OpCall]:
    """The ops that make the matmul's input."""
    a = OpTensor(shape=(call.batch, call.m, call.k), dtype=workload.a_dtype, memory=workload.a_memory)
    for step in call.before:
        if step is LayerStep.NORM:
            yield from _norm(phase, a, call.k_chips)
        elif step is LayerStep.PRODUCT:
            yield _binary("multiply", "MUL", a, a)
        elif step is LayerStep.SOFTMAX:
            yield op_call("softmax", "Softmax", a)
        elif step is LayerStep.DISPATCH:
            yield op_call("dispatch", "Copy", a)
        elif step is LayerStep.RECURRENCE:
            facts = phase.tower.facts
            state = OpTensor(
                shape=(a.rows if phase.stage is PhaseKind.DECODE else call.batch, facts.linear_key_size, call.k)
            )
            yield op_call("recurrence", "GatedDeltaRule", a, state)
        elif step is LayerStep.COMPRESSED_ATTENTION:
            yield OpCall("sdpa", DeviceOp(name="compressed attention"))
    if call.attends:
        sequences = replace(a, shape=(phase.run.batch, call.m, call.k))
        yield from attention_ops(phase, call.attends, sequences)
    yield from _collectives(call, "a", a)


def ops_after(phase: ModelPhase, call: ChipMatmul, workload: Workload, pieces: int) -> Iterator[OpCall]:
    """The ops that take the matmul's output, which may come in so many pieces."""
    out = OpTensor(shape=(call.batch, call.m, call.n), dtype=workload.out_dtype, memory=workload.out_memory)
    if pieces > 1:
        out = replace(out, memory=Memory.DRAM_INTERLEAVED)
        yield op_call("concat", "Concat", out)
    yield from _collectives(call, "out", out)
    for step in call.after:
        if step is LayerStep.BIAS:
            yield _binary("bias", "ADD", out, OpTensor(shape=(1, call.n)))
        elif step is LayerStep.ACTIVATION:
            function = "GELU" if "gelu" in phase.tower.facts.activation else "SILU"
            yield op_call("activation", "Unary", out, attributes=f"UnaryOpType::{function}")
        elif step is LayerStep.ROUTING:
            chosen = replace(out, shape=(call.batch, call.m, TILE_SIDE))
            yield from (op_call("top_k", "TopK", out, out=chosen), op_call("softmax", "Softmax", chosen))
        elif step is LayerStep.COMBINATION:
            tokens = replace(out, shape=(phase.run.batch, phase.run.tokens, call.n))
            yield _binary("weighting", "MUL", out, replace(out, shape=(call.batch, call.m, 1)))
            yield op_call("combine", "FastReduceNC", out, out=tokens)
            out = tokens
        elif step is LayerStep.SELECTION:
            facts = phase.tower.facts
            yield op_call("selection", "IndexerScore", OpTensor(shape=(out.rows, facts.index_heads, facts.index_size)))
        elif step is LayerStep.BACKWARD:
            yield OpCall("backward", DeviceOp(name="the backward pass's other ops"))
        elif step is LayerStep.RESIDUAL:
            if "diffusion" in phase.tower.pattern:
                yield _binary("gating", "MUL", out, OpTensor(shape=(1, call.n)))
            yield _binary("residual", "ADD", out, out)


def embedding(phase: ModelPhase, first: ChipMatmul) -> OpCall:
    """The look-up that feeds a phase's first matmul."""
    tokens = OpTensor(shape=(first.batch, first.m), dtype="uint32", is_tiled=False)
    table = OpTensor(shape=(phase.tower.facts.vocabulary, first.k), is_tiled=False)
    return op_call("embedding", "Embeddings", tokens, table, out=OpTensor(shape=(*tokens.shape, first.k)))


def _binary(name: str, function: str, first: OpTensor, second: OpTensor) -> OpCall:
    return op_call(name, "BinaryNg", first, second, attributes=f"BinaryOpType::{function}; {UNPACKS_BROADCASTS}=TILE")


def _norm(phase: ModelPhase, tensor: OpTensor, chips: int) -> Iterator[OpCall]:
    """One row of tiles is sharded for its norm, which would otherwise run on one core."""
    is_rms = phase.tower.traits.has_rms_norm
    row = OpTensor(shape=(1, tensor.side(-1)))
    weights = (row,) if is_rms else (row, row)
    is_moved = tensor.tile_rows == 1 and not tensor.is_on_cores
    shards = replace(tensor, memory=Memory.L1_WIDTH_SHARDED, shard_cores=NORM_CORES) if is_moved else tensor
    if is_moved:
        yield op_call("shard_for_norm", "InterleavedToSharded", tensor, out=shards)
    if chips > 1:  # each has a part of every row
        yield _collective("all_gather", replace(tensor, shape=(tensor.rows, TILE_SIDE)), chips)._replace(name="sums")
    yield op_call(
        "norm", "LayerNorm", shards, *weights, attributes=f"LayerNormType::{'RMS' if is_rms else 'LAYER'}NORM"
    )
    if is_moved:
        yield op_call("unshard_after_norm", "ShardedToInterleaved", shards, out=tensor)
    if "diffusion" in phase.tower.pattern:
        yield from (_binary("scale", "MUL", tensor, row), _binary("shift", "ADD", tensor, row))


def _collectives(call: ChipMatmul, side: str, tensor: OpTensor) -> Iterator[OpCall]:
    return (_collective(kind, tensor, chips) for kind, own_side, chips in call.collectives if own_side == side)


def _collective(kind: str, tensor: OpTensor, chips: int) -> OpCall:
    whole = replace(tensor, shape=(*tensor.shape[:-1], tensor.side(-1) * chips)) if kind == "all_gather" else tensor
    attributes = f"ring_size={chips}; topology=Topology::{'Ring' if chips >= RING_CHIPS else 'Linear'}"
    return op_call(kind, _COLLECTIVES[kind], tensor, out=whole, attributes=attributes)
