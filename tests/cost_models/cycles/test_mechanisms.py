"""Mechanisms that few timings show, or none, against what was reported of them."""

from dataclasses import replace

import pytest

from cost_models.cycles import estimate
from cost_models.cycles.calibration import SHIPPED
from cost_models.defaults.completion import completed_case
from cost_models.problem.hardware import BOARDS
from cost_models.problem.workload import Workload

N150, P150 = BOARDS["n150"], BOARDS["p150"]


def estimated(workload, board, family, **given):
    return estimate(completed_case(workload, board, {"family": family, **given}), SHIPPED)


def time_ns(*arguments, **given):
    return estimated(*arguments, **given).predicted_ns


def test_a_second_reader_on_a_bank_is_slower_where_a_card_found_it_so():
    """A card took 111 µs with one, and 178 µs with two."""
    placed = {"a_memory": "l1_width_sharded", "b_memory": "dram_width_sharded", "out_memory": "l1_width_sharded"}
    workload = Workload(m=32, k=12288, n=4096, b_dtype="bfp8", fidelity="LoFi", a_shard_cores=16, **placed)
    times = [time_ns(workload, BOARDS["p300"], "dram_sharded", workers_per_bank=n, in0_block_w=12) for n in (1, 2)]
    assert times == pytest.approx([111_000, 178_000], rel=0.1)


def test_zeroing_the_padding_of_k_takes_170_ns_for_each_element_of_each_batch():
    whole = Workload(m=32, k=32, n=32, batch=640, b_batched=True)
    few, many = (time_ns(replace(whole, k=k), N150, "reuse", grid_x=1, grid_y=1) for k in (19, 9))
    assert (many - few) / (10 * whole.batch) == pytest.approx(170, rel=0.15)
    assert few > 2 * time_ns(whole, N150, "reuse", grid_x=1, grid_y=1)


def test_minimal_with_a_single_k_block_does_not_read_a_again():
    workload = Workload(m=32768, k=1024, n=1280, out_dtype="bfp4", fidelity="LoFi")
    blocks = {"out_block_h": 8, "out_block_w": 1}
    single, halves = (time_ns(workload, P150, "minimal", in0_block_w=tiles, **blocks) for tiles in (32, 16))
    assert halves > 1.3 * single


def test_the_default_pays_for_the_op_that_applies_its_activation():
    plain = Workload(m=2048, k=512, n=2048)
    active = replace(plain, activation="relu")
    assert time_ns(active, N150, "auto") - time_ns(plain, N150, "auto") > 2 * plain.out_bytes / N150.dram_gb_per_s
    assert "second op" not in estimated(active, N150, "auto", grid_x=8, grid_y=8).terms


def test_slices_of_k_pay_on_a_skinny_shape_until_their_chain_is_too_long():
    def by_slices(k):
        workload = Workload(m=32, k=k, n=32)
        return [estimated(workload, P150, "custom", k_splits=slices, in0_block_w=2) for slices in (1, 4, 32)]

    whole, few, many = by_slices(2048)
    assert whole.predicted_ns > 2 * few.predicted_ns < 2 * many.predicted_ns
    assert "reduction" not in whole.terms
    assert many.terms["reduction"] == pytest.approx(few.terms["reduction"] * 31 / 3)
    assert many.bottleneck == "reduction"
    _, few, many = by_slices(65536)
    assert many.predicted_ns < few.predicted_ns


def test_a_held_a_is_read_once_for_all_out_blocks_across():
    workload = Workload(m=128, k=6144, n=4608, b_memory="dram_width_sharded")
    wide, narrow = (time_ns(workload, P150, "custom", k_splits=12, out_block_w=tiles) for tiles in (18, 3))
    assert workload.b_bytes / P150.dram_gb_per_s < narrow < 1.05 * wide


def test_minimal_hides_a_write_behind_one_k_block_and_no_more():
    workload = Workload(m=65536, k=1280, n=1280, fidelity="HiFi4")
    blocks = {"out_block_h": 4, "out_block_w": 4}
    single, many = (estimated(workload, P150, "minimal", in0_block_w=tiles, **blocks) for tiles in (40, 4))
    assert many.terms["output write"] > 2 * single.terms["output write"]


def test_a_short_last_block_of_minimal_waits_for_a_whole_block_of_b():
    workload = Workload(m=2880, k=6656, n=4608)  # nine rows of tiles to a core
    even, ragged = (estimated(workload, P150, "minimal", out_block_h=tiles, subblock_h=1) for tiles in (5, 8))
    assert ragged.predicted_ns > 1.05 * even.predicted_ns
