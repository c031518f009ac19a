"""Moves are physical. test_accuracy.py holds them to real timings."""

from itertools import product

import pytest

from autotune.tables.moves import read_move
from cost_models.cycles.calibration import SHIPPED
from cost_models.cycles.moves import op_ns
from cost_models.problem.hardware import BOARDS

OPS = [
    {"op": "interleaved_to_sharded", "out_memory": "l1_height_sharded", "out_shard_cores": 32},
    {"op": "sharded_to_interleaved", "in_memory": "l1_block_sharded", "out_memory": "dram_interleaved"},
    {"op": "reshard", "in_memory": "l1_width_sharded", "out_memory": "l1_height_sharded"},
    {"op": "copy", "out_memory": "l1_interleaved"},
    {"op": "typecast", "out_dtype": "bfp8"},
    {"op": "unary", "function": "silu"},
    {"op": "binary", "function": "add", "b_dtype": "bf16"},
]


def time_ns(**cells):
    row = read_move({"height": 2048, "width": 1024} | cells)
    return op_ns(row.op, row.board, SHIPPED)


@pytest.mark.parametrize(("cells", "board"), list(product(OPS, ["n150", "p100a", "p150"])))
def test_a_move_grows_with_its_tensor_and_never_beats_dram(cells, board):
    times = [time_ns(**cells, board=board, height=height) for height in (1024, 2048, 8192)]
    assert times[0] < times[1] < times[2] < 4.5 * times[1]
    if cells["op"] != "reshard":
        assert times[1] > 2048 * 1024 * 2 / BOARDS[board].dram_gb_per_s


def test_an_op_on_shards_waits_only_for_its_function():
    in_place = {"op": "unary", "in_memory": "l1_height_sharded"}
    relu, gelu = (time_ns(**in_place, function=function) for function in ("relu", "gelu"))
    assert 3 * relu < min(gelu, time_ns(op="unary", function="relu"))
