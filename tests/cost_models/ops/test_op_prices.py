"""Small ops and collectives, against figures from cards that no table of timings has, and against physics."""

import math
import random

import numpy as np
import polars as pl
import pytest

from autotune.api.predict import predict
from cost_models.cycles.calibration import SHIPPED
from cost_models.errors import InputError
from cost_models.ops.device_op import DeviceOp, OpTensor
from cost_models.ops.kernels import OpClass
from cost_models.ops.mesh_ops import collective_of
from cost_models.ops.pricing import price_op
from cost_models.problem.hardware import BOARDS
from cost_models.vocabulary import Memory

CLASSES = {
    OpClass.NORM: "LayerNorm LayerNormDeviceOperation LayerNormPreAllGatherDeviceOperation LayerNormPostAllGather "
    "RMSAllGather Softmax MorehSoftmaxOperation GroupNormDeviceOperation",
    OpClass.ELEMENTWISE: "UnaryDeviceOperation BinaryNgDeviceOperation BinaryDeviceOperation TernaryDeviceOperation "
    "TypecastDeviceOperation RotaryEmbeddingLlama RotaryEmbeddingLlamaFusedQKDeviceOperation RotaryEmbedding",
    OpClass.LAYOUT: "InterleavedToShardedDeviceOperation ShardedToInterleavedDeviceOperation ReshardDeviceOperation "
    "MoveDeviceOperation CloneOperation ConcatDeviceOperation SliceDeviceOperation Pad Tilize TilizeWithValPadding "
    "UntilizeWithUnpadding Untilize Transpose PermuteDeviceOperation ReshapeViewDeviceOperation FillPad Embeddings "
    "NlpCreateHeadsDeviceOperation NLPCreateQKVHeadsDecodeDeviceOperation NLPConcatHeadsDecodeDeviceOperation "
    "NLPConcatHeadsDeviceOperation PagedUpdateCacheDeviceOperation PagedFillCacheDeviceOperation UpdateCache "
    "UpdateKVCacheOperation ttnn::prim::SliceWriteDeviceOperation",
    OpClass.COLLECTIVE: "AllGather AllGatherAsyncDeviceOperation ReduceScatterMinimalAsync AllReduceAsync "
    "LlamaReduceScatterDeviceOperation AllToAllDispatchDeviceOperation",
    OpClass.OTHER: "ReduceDeviceOperation FastReduceNCDeviceOperation TopK ArgMax",
}


def tensor(*shape, **details):
    return OpTensor(shape=shape, **details)


def priced(name, *inputs, out=None, attributes="", board="n150"):
    op = DeviceOp(name=name, inputs=inputs, outputs=(out or inputs[0],), attributes=attributes)
    return price_op(op, BOARDS[board], SHIPPED)


def test_a_norm_of_one_row_of_tiles_is_waste_and_sharding_cures_it():
    """Cards took 155 µs on Wormhole, and 4 to 5 µs with width shards on Blackhole."""
    settings = "{'norm_type': 'LayerNormType::RMSNORM'; 'config': 'ComputeKernelConfig(fp32_dest_acc_en=1)'}"
    gamma = tensor(128, 32, is_tiled=False)
    slow = priced("LayerNorm", tensor(32, 4096), gamma, attributes=settings)
    shards = tensor(32, 4096, memory=Memory.L1_WIDTH_SHARDED, shard_shape=(32, 128))
    fast = priced("LayerNorm", shards, gamma, attributes=settings, board="p150")
    assert slow.predicted_ns == pytest.approx(155_000, rel=0.25)
    assert "one core" in slow.waste.message
    assert slow.waste.share > 0.9
    assert 3500 < fast.predicted_ns < 6000
    assert fast.waste is None
    assert priced("LayerNorm", tensor(2048, 4096), gamma, attributes=settings).waste is None


def test_a_transpose_between_tiles_is_far_slower_than_a_copy():
    """A p150 took 1.4 ms for 52 MB, against 0.28 ms."""
    pairs = tensor(1, 320, 320, 256)
    assert priced("Clone", pairs, board="p150").predicted_ns == pytest.approx(280_000, rel=0.2)
    for name, attributes in (("Transpose", "{'dim': 'TransposeOpDim::HC'}"), ("Permute", "{'dims': '{0; 2; 1; 3}'}")):
        assert priced(name, pairs, attributes=attributes, board="p150").predicted_ns == pytest.approx(1.4e6, rel=0.25)


def test_every_rule_prices_any_tensors_whatever_the_release_calls_it():
    chance = random.Random(0)

    def any_tensor():
        shape = [chance.choice((1, 1, 3, 32, 100, 4096)) for _ in range(chance.randint(0, 5))]
        return tensor(
            *shape,
            dtype=chance.choice(("bf16", "BFLOAT8_B", "uint32", "bfloat4_b")),
            is_tiled=chance.random() < 0.7,
            memory=chance.choice(list(Memory)),
            shard_shape=chance.choice((None, (32, 64), (5, 8), (0, 0))),
        )

    for op_class, names in CLASSES.items():
        for name in names.split() * 12:
            inputs = [any_tensor() for _ in range(chance.randint(1, 3))]
            price = priced(name, *inputs, out=any_tensor(), board=chance.choice(("n150", "p150")))
            assert price.op_class is op_class, name
            assert 0 < price.low_ns < price.predicted_ns < price.high_ns < math.inf, (name, inputs)


@pytest.mark.parametrize("name", ["Conv2dDeviceOperation", "OptimizedConvNew", "GenericOpDeviceOperation", "Novel"])
def test_other_ops_have_no_price_but_a_bound_that_grows_with_their_tensors(name):
    small, large = (priced(name, tensor(rows, 1024), tensor(1024, 1024)) for rows in (32, 65536))
    assert small.predicted_ns is large.predicted_ns is None
    assert large.high_ns > 10 * small.high_ns
    assert large.high_ns > 5 * priced("Clone", tensor(65536, 1024)).predicted_ns


def test_a_collective_is_read_from_its_attributes_or_from_its_tensors():
    part, whole = tensor(32, 512), tensor(32, 4096)
    named = "{'num_links': '2'; 'ring_size': '8'; 'topology': 'Topology::Ring'}"
    gather = collective_of(DeviceOp(name="AllGatherAsync", inputs=(part,), outputs=(whole,), attributes=named))
    scatter = collective_of(DeviceOp(name="ReduceScatter", inputs=(whole,), outputs=(part,)))
    assert (gather.kind, gather.devices, gather.links, gather.topology) == ("all_gather", 8, 2, "ring")
    assert (scatter.kind, scatter.devices, scatter.topology) == ("reduce_scatter", 8, "linear")
    assert gather.full_bytes == scatter.full_bytes == 32 * 4096 * 2


def test_a_fused_matmul_costs_more_than_either_part_and_less_than_both():
    part, whole, weight, ring = tensor(4096, 1024), tensor(4096, 4096), tensor(4096, 2048), "ring_size=4"
    gather = priced("AllGatherAsync", part, out=whole, attributes=ring).predicted_ns
    matmul = priced("Matmul", whole, weight, out=tensor(4096, 2048)).predicted_ns
    fused = priced("AllGatherMatmulAsync", part, weight, out=tensor(4096, 2048), attributes=ring)
    assert max(gather, matmul) < fused.predicted_ns < gather + matmul < fused.high_ns


def test_predict_takes_a_collective_with_its_few_columns_and_names_a_missing_one():
    row = {"chip": "wormhole", "op": "all_reduce", "devices": 8, "topology": "linear", "full_bytes": 2**24}
    rows = [row, row | {"topology": "ring", "kernel": "something_new"}]
    line, ring = predict(pl.DataFrame(rows))["predicted_ns"]
    assert line > 2 * 2**24 * 7 / 8 / 12.5  # both legs, at the link's rate
    assert line / 2 < ring < line / 1.5
    with pytest.raises(InputError, match="devices"):
        predict(pl.DataFrame([row]).drop("devices"))


@pytest.mark.parametrize(("name", "most"), [("collectives.csv", 0.05), ("moves.csv", 0.16)])
def test_the_shipped_constants_fit_the_public_timings(shared, name, most):
    table = predict(shared / "silicon" / name)
    assert np.median(np.abs(table["predicted_ns"] / table["duration_ns"].cast(pl.Float64) - 1)) < most
