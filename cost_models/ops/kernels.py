"""Which rule prices which device op. Names are matched loosely, since releases and variants spell them differently."""

import re
from collections.abc import Callable
from enum import auto
from functools import lru_cache
from typing import NamedTuple

from cost_models.cycles.passes import Pass
from cost_models.ops import head_ops, layout_ops, row_ops, tile_ops
from cost_models.ops.device_op import DeviceOp
from cost_models.problem.hardware import Board
from cost_models.vocabulary import Word


class OpClass(Word):
    """The kinds of op that a model's time is split into."""

    MATMUL = auto()
    ATTENTION = auto()
    COLLECTIVE = auto()
    NORM = auto()
    ELEMENTWISE = auto()
    LAYOUT = auto()
    CONVOLUTION = auto()
    OTHER = auto()


class KernelGroup(NamedTuple):
    """A group of device ops that deal out their work alike."""

    names: str  # a pattern for the whole of an op's short name, in any letter case
    op_class: OpClass
    rule: Callable[[DeviceOp, Board], Pass] | None = None
    is_timed: bool = True  # some public timing is of such an op


KERNELS = (
    KernelGroup(r".*Backward.*|.*Grad.*", OpClass.OTHER),
    KernelGroup(r".*Matmul.*", OpClass.MATMUL),
    KernelGroup(r"(?!Sparse).*(SDPA|ScaledDotProduct|FlashMLA).*", OpClass.ATTENTION),
    KernelGroup(
        r"(Moreh)?(Layer|RMS)Norm.*|(FusedRMSNorm)?P(re|ost)AllGather|RMSAllGather", OpClass.NORM, row_ops.norm
    ),
    KernelGroup(r".*(AllGather|ReduceScatter|AllReduce|AllToAll|AllBroadcast).*", OpClass.COLLECTIVE),
    KernelGroup(r"(Moreh)?Softmax", OpClass.NORM, row_ops.softmax),
    KernelGroup(r"GroupNorm", OpClass.NORM, row_ops.group_norm),
    KernelGroup(r"(Eltwise)?Unary(Ng)?|PowInt|Dropout|PlusOne", OpClass.ELEMENTWISE, tile_ops.unary),
    KernelGroup(r"(Eltwise)?Binary(Ng|Broadcast)?|Bcast|Ternary|Where|BatchNorm", OpClass.ELEMENTWISE, tile_ops.binary),
    KernelGroup(r"Typecast", OpClass.ELEMENTWISE, tile_ops.typecast),
    KernelGroup(r"Rotary.*|RotateHalf", OpClass.ELEMENTWISE, head_ops.rotary, is_timed=False),
    KernelGroup(r"InterleavedToSharded(Partial)?|ShardedToInterleaved|Reshard|Sharded", OpClass.LAYOUT, tile_ops.move),
    KernelGroup(r"ShardedToInterleavedPartial|SliceWrite", OpClass.LAYOUT, tile_ops.write_into),
    KernelGroup(r"Move", OpClass.LAYOUT, tile_ops.reallocation),
    KernelGroup(r"NlpKVCacheLoadSlice", OpClass.LAYOUT, tile_ops.move, is_timed=False),
    KernelGroup(
        r"Copy|Clone|Slice|Unpad|Concat|Pad|Split|Repeat.*|MeshPartition|BcastTo", OpClass.LAYOUT, tile_ops.copy
    ),
    KernelGroup(r"Tilize.*", OpClass.LAYOUT, layout_ops.tilize),
    KernelGroup(r"Untilize(?!WithHalo).*", OpClass.LAYOUT, layout_ops.untilize),
    KernelGroup(r"Transpose", OpClass.LAYOUT, layout_ops.transpose),
    KernelGroup(r"Permute", OpClass.LAYOUT, layout_ops.permute),
    KernelGroup(r"(RM_)?Reshape(View|_STRUCT)?", OpClass.LAYOUT, layout_ops.reshape),
    KernelGroup(r"FillPad", OpClass.LAYOUT, layout_ops.fill_padding, is_timed=False),
    KernelGroup(r".*Create(QKV)?HeadsDecode", OpClass.LAYOUT, head_ops.create_decode_heads, is_timed=False),
    KernelGroup(r".*ConcatHeadsDecode", OpClass.LAYOUT, head_ops.concat_decode_heads, is_timed=False),
    KernelGroup(r".*Create(QKV)?Heads.*|SplitFusedQKV.*", OpClass.LAYOUT, head_ops.create_heads),
    KernelGroup(r".*Concat(enate)?Heads.*", OpClass.LAYOUT, head_ops.concat_heads),
    KernelGroup(r"(Paged)?(Fused)?(Update|Fill)(KV)?Cache", OpClass.LAYOUT, head_ops.update_cache, is_timed=False),
    KernelGroup(r"Embeddings?", OpClass.LAYOUT, head_ops.embedding),
    KernelGroup(
        r"(Fast|Welford)?Reduce(NC)?|Moreh(Sum|Mean)|Prod(All|Nc)", OpClass.OTHER, row_ops.reduce, is_timed=False
    ),
    KernelGroup(r"Accumulation|CumSum|CumProd", OpClass.OTHER, tile_ops.unary),
    KernelGroup(r"Full(Like)?|FillRM", OpClass.OTHER, tile_ops.copy, is_timed=False),
    KernelGroup(r"TopK", OpClass.OTHER, row_ops.top_k, is_timed=False),
    KernelGroup(r"ArgMax", OpClass.OTHER, row_ops.argmax, is_timed=False),
    KernelGroup(r".*(Conv([123]d|New|Transpose.*)?|Halo(V2)?|Pool(2D)?|PaddedSlice)", OpClass.CONVOLUTION),
)
UNKNOWN = KernelGroup("", OpClass.OTHER)


@lru_cache(maxsize=1024)
def kernel_named(short_name: str) -> KernelGroup:
    return next((each for each in KERNELS if re.fullmatch(each.names, short_name[:200], re.IGNORECASE)), UNKNOWN)


def is_decode_attention(op: DeviceOp) -> bool:
    return kernel_named(op.short_name).op_class is OpClass.ATTENTION and "decode" in op.name.lower()


def runs_beside_others(op: DeviceOp) -> bool:
    """The prefetcher streams weights on cores of its own for as long as the model runs, so it adds no time."""
    return op.short_name.startswith("DramPrefetcher")
