"""The runner's check of a trial, with the emulator of the hardware's rounding as the card."""

import random

import numpy as np
import pytest

from autotune.devices.bench.ttnn_runner.reference import activated, draw, reference
from autotune.tables.rows import read_row
from autotune.tuning.measuring.calls import request_for
from cost_models.numerics.arithmetic import arithmetic_of
from cost_models.plans.blocking import divisors
from tests.emulated_device import FAULTS, computed


def fault_found(cells, fault=None):
    case = read_row({"m": 32, "n": 96, "family": "mcast_1d_in0"} | cells).case()
    request = request_for(case, seed=0, trial=0, repeats=3)
    a, b, bias = (
        each and draw(each["shape"], each["seed"], summed=each["summed"], share=each["share"])
        for each in map(request["inputs"].get, ("a", "b", "bias"))
    )
    row = np.zeros(case.workload.n) if bias is None else bias.ravel()
    output = computed(arithmetic_of(case), a[0, 0], b[0, 0], row, lambda x: activated(x, request["activation"]), fault)
    return reference(a, b, bias, request, [0]).compare(output, request["pcc_floor"], request["tile_error"])[1]


@pytest.mark.parametrize(
    "cells",
    [
        {"k": 1024, "out_dtype": "bfp4", "packer_l1_acc": 0, "in0_block_w": 8},
        {"k": 2048, "out_dtype": "bfp8", "packer_l1_acc": 0, "in0_block_w": 1},
        {"k": 2048, "b_dtype": "bfp4", "fidelity": "LoFi", "packer_l1_acc": 0},
        {"k": 4096, "fidelity": "LoFi", "packer_l1_acc": 0},
    ],
)
def test_a_plan_with_a_large_error_passes_when_right_and_fails_with_a_wrong_tile(cells):
    assert fault_found(cells) is None
    assert [fault for fault in FAULTS[1:] if fault_found(cells, fault) is None] == []


def test_one_lost_k_tile_in_32_is_found():
    assert fault_found({"k": 1024, "b_dtype": "bfp4"}, FAULTS[0])


def random_cells(count, k_tiles):
    pick = random.Random(0).choice
    for _ in range(count):
        tiles = pick(k_tiles)
        cells = {"m": pick((1, 1, 17)), "k": 32 * tiles - pick((0, 9)), "n": pick((1, 33, 48, 300)), "fidelity": "LoFi"}
        cells |= {"out_dtype": pick(("bf16", "bfp8", "bfp4")), "activation": pick(("none", "relu", "gelu", "silu"))}
        cells |= {name: pick((0, 0, 1)) for name in ("fp32_acc", "packer_l1_acc", "bias")}
        yield cells | {"in0_block_w": pick(divisors(tiles))}


def test_right_programs_of_any_shape_and_rounding_pass():
    assert [cells for cells in random_cells(40, (1, 4, 12, 24)) if fault_found(cells)] == []
