"""Picks that once failed where they ran, and verdicts that were once wrong, as a user meets them."""

import json

import pytest

SHARDED_A = "--a-memory l1_height_sharded"
ONE_A = "--m 256 --k 128 --n 256 --batch 4 --b-batched --no-a-batched --board p150"


@pytest.fixture
def answer(cli):
    return lambda line: json.loads(cli(*line.split(), "--json").stdout)


@pytest.mark.parametrize(("board", "n", "bank_tiles"), [("p150", 1056, 5), ("p100a", 4096, 19)])
def test_no_core_is_narrower_than_a_banks_shard_unless_the_newest_release_is_named(answer, board, n, bank_tiles):
    workload = f"--m 32 --k 64 --n {n} --b-memory dram_width_sharded --board {board}"
    assert answer(f"run {workload} --families mcast_2d")["best"]["per_core_n"] >= bank_tiles
    narrow = f"explain {workload} --family mcast_2d --per-core-n {bank_tiles - 1}"
    assert "bank" in answer(f"{narrow} --ttnn-version 0.77.0")["config"]["hazard"]
    assert "bank" not in (answer(f"{narrow} --ttnn-version 0.81.1")["config"]["hazard"] or "")


def test_a_on_too_many_cores_leaves_no_dram_readers(answer):
    memories = "--a-memory l1_width_sharded --b-memory dram_width_sharded --out-memory l1_width_sharded"
    workload = f"--m 32 --k 3200 --n 8640 --b-dtype bfp8 --board p150 {memories} --a-shard-cores 100"
    config = answer(f"explain {workload} --family dram_sharded --workers-per-bank 3")["config"]
    assert not config["legal"] and "No free DRAM reader" in config["reason"]
    assert answer(f"run {workload} --ttnn-version 0.81.1")["best"]["workers_per_bank"] < 3


def test_minimal_never_wins_with_a_ragged_k(cli, answer):
    assert answer("run --m 3200 --k 1000 --n 1024")["best"]["family"] != "minimal"
    refused = cli("run", "--m", 3200, "--k", 1000, "--n", 1024, "--families", "minimal")
    assert refused.exit_code == 2 and "padding" in refused.output


@pytest.mark.parametrize(
    "workload",
    [
        f"--m 320 --k 64 --n 32 {SHARDED_A} --family mcast_1d_in1",
        "--m 32 --k 320 --n 320 --a-memory l1_width_sharded --family mcast_1d_in0",
    ],
)
def test_shards_in_the_devices_order_are_a_hazard_with_a_safe_neighbour(answer, workload):
    found = answer(f"explain {workload} --a-shard-cores 10 --a-shard-grid 8x2 --grid-x 5 --grid-y 2")
    assert found["config"]["legal"] and "wrong data" in found["config"]["hazard"]
    assert (found["nearest"]["grid_x"], found["nearest"]["grid_y"]) == (8, 2)


@pytest.mark.parametrize(("memory", "activation"), [("l1_height_sharded", "relu"), ("l1_width_sharded", "gelu")])
def test_an_activation_on_shards_is_refused_without_a_config(answer, memory, activation):
    shards = f"--a-memory {memory} --a-shard-cores 8 --out-memory {memory}"
    found = answer(f"explain --m 256 --k 256 --n 256 --activation {activation} {shards}")
    assert not found["config"]["legal"] and found["nearest"]["legal"]
    assert "unfused" not in dict(found["warnings"])


@pytest.mark.parametrize(
    "workload",
    [
        f"--m 3072 --k 3584 --n 4096 --b-dtype bfp8 --board p150 {SHARDED_A} --a-shard-grid 11x10",
        "--m 32 --k 1280 --n 2048 --a-memory l1_width_sharded --a-shard-grid 8x8",
        "--m 160 --k 160 --n 512 --a-memory l1_block_sharded --a-shard-grid 8x8",
        "--m 2048 --k 1169 --n 224 --a-memory l1_height_sharded --b-memory dram_width_sharded --ttnn-version 0.69",
        "--m 256 --k 512 --n 2048 --a-memory l1_block_sharded --b-memory l1_width_sharded --b-shard-cores 6 "
        "--allow output_race",
    ],
)
def test_spare_cores_and_unusual_shards_get_a_winner(answer, workload):
    assert answer(f"run {workload} --budget 10")["best"]["legal"]


def test_one_a_for_a_batch_of_b_keeps_to_one_out_block(answer):
    best = answer(f"run {ONE_A}")["best"]
    assert (best["out_block_h"], best["out_block_w"]) == (best["per_core_m"], best["per_core_n"])
    assert "hangs" in answer(f"explain {ONE_A} --family mcast_1d_in1 --out-block-w 4")["config"]["hazard"]


@pytest.mark.parametrize("command", ["explain", "run"])
def test_a_workload_with_no_config_is_told_the_change_that_works(cli, command):
    workload = "--m 400 --k 32 --n 400 --batch 5 --b-batched --out-memory l1_block_sharded"
    assert "--out-memory l1_height_sharded" in " ".join(cli(command, *workload.split()).output.split())
