import csv

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from autotune.readers.inputs import load_listing
from autotune.tables.rows import read_row
from cost_models.cycles.calibration import SHIPPED
from cost_models.defaults.completion import complete_plan
from cost_models.errors import InputError
from cost_models.evaluation import evaluate
from cost_models.families import case_of
from tests.profiles import COMPUTE, REAL_PROFILES, op, tensor, write_profile

ONE_D = (
    "MatmulMultiCoreReuseMultiCast1DProgramConfig(compute_with_storage_grid_size=8-2;in0_block_w=2;out_subblock_h=1;"
    "out_subblock_w=2;per_core_M=1;per_core_N=2;fuse_batch=1;fused_activation=std::nullopt;mcast_in0=1;gather_in0=0)"
)
TWO_D = (
    "MatmulMultiCoreReuseMultiCastProgramConfig(compute_with_storage_grid_size=(x=8;y=4);in0_block_w=2;"
    "out_subblock_h=1;out_subblock_w=2;per_core_M=2;per_core_N=8;transpose_mcast=1;fuse_batch=1)"
)
DRAM_SHARDED = "MatmulMultiCoreReuseMultiCastDRAMShardedProgramConfig(in0_block_w=2;per_core_M=1;per_core_N=4)"


@pytest.fixture
def listed(tmp_path):
    return lambda rows, **cells: load_listing(write_profile(tmp_path / "ops.csv", rows), cells=cells)


def as_it_ran(cells):
    row = read_row(cells)
    return evaluate(case_of(row.workload, row.board, complete_plan(row.workload, row.board, row.plan_cells)), SHIPPED)


@pytest.mark.parametrize("name", REAL_PROFILES)
def test_every_matmul_of_a_real_profile_is_recovered(shared, name):
    path = shared / "profiles" / name
    with path.open() as file:
        timed = [row for row in csv.DictReader(file) if row["DEVICE KERNEL DURATION [ns]"]]
    times = [int(row["DEVICE KERNEL DURATION [ns]"]) for row in timed if "Matmul" in row["OP CODE"]]
    listing = load_listing(path, cells={"board": REAL_PROFILES[name]})
    assert not listing.unusable
    assert listing.table.drop_nulls("m")["count"].cast(int).sum() == len(times)
    share = sum(times) / sum(int(row["DEVICE KERNEL DURATION [ns]"]) for row in timed)
    assert listing.profiled.matmul_share == pytest.approx(share, rel=0.01)
    for cells in listing.table.drop_nulls("m").iter_rows(named=True):
        ran = as_it_ran(cells)
        assert ran.legal, (cells["name"], ran.verdict)
        assert bool(cells.get("inferred")) == ran.workload.a_memory.is_sharded
        if ran.workload.a_memory.is_sharded or cells["family"] != "auto":
            assert ran.cores == int(cells["cores_used"]), cells["name"]


@pytest.mark.slow
@pytest.mark.parametrize("name", REAL_PROFILES)
def test_the_same_file_serves_predict_and_calibrate(shared, cli, name):
    arguments = (shared / "profiles" / name, "--board", REAL_PROFILES[name])
    assert cli("predict", *arguments, "--out", "out.parquet").exit_code == 0
    assert pl.read_parquet("out.parquet")["predicted_ns"].min() > 0
    assert cli("calibrate", *arguments, "--out", "card.json").exit_code == 0
    assert cli("predict", *arguments, "--calibration", "card.json", "--out", "refitted.parquet").exit_code == 0
    assert (
        pl.read_parquet("refitted.parquet")["predicted_ns"].sum()
        != pl.read_parquet("out.parquet")["predicted_ns"].sum()
    )


def test_a_row_is_read_whole(listed):
    row = op(19, 1024, 1000, ns=4321, program_config=ONE_D) | tensor("INPUT_2", (1, 1, 1, 1000), dtype="BFLOAT8_B")
    row |= tensor("INPUT_1", (1, 1, 1024, 1000), "L1_INTERLEAVED", "BFLOAT4_B")
    [cells] = listed([row]).table.to_dicts()
    read = read_row(cells)
    workload = read.workload
    assert (workload.shape, workload.b_dtype, workload.b_memory) == ("19x1024x1000", "bfp4", "l1_interleaved")
    assert (workload.bias, workload.bias_dtype, read.duration_ns, read.board.name) == (True, "bfp8", 4321, "n150")
    assert read.plan_cells.items() >= {"family": "mcast_1d_in0", "grid_x": 8, "grid_y": 2, "per_core_n": 2}.items()


def test_counts_are_per_chip_and_per_replay(listed):
    warm_up = [op(ns=9000, device=chip) for chip in range(4) for _ in range(6)]
    capture = [op(ns="", trace=0)] * 3
    runs = [{"device": chip, "trace": 0, "replay": replay} for chip in range(4) for replay in range(5)]
    replays = [row for run in runs for row in (*[op(**run)] * 3, op(code="AllGather", ring_index=run["device"], **run))]
    second_trace = [op(trace=1, replay=replay) for replay in range(2)]
    untraced = [op(m=32, ns=500, device=chip) for chip in range(4) for _ in range(2)]
    signpost = {"OP CODE": "matmul starts", "OP TYPE": "signpost"}
    listing = listed([signpost, *warm_up, *capture, *replays, *second_trace, *untraced, op(code="Total")])
    assert listing.table.select("m", "count", "duration_ns").rows() == [("64", "4", "1000.0"), ("32", "2", "500.0")]
    assert (listing.profiled, listing.unusable) == ((6000, 5000), ())


def test_rows_that_cannot_be_used_are_listed_with_the_reason(listed):
    rows = {
        "gather_in0 is not modelled": op(program_config=ONE_D.replace("gather_in0=0", "gather_in0=1")),
        "'AllGatherMatmulAsync' is not a plain matmul": op(code="AllGatherMatmulAsync"),
        "no device time": op(m=96, ns=""),
        "ATTRIBUTES are empty or unreadable": op() | {"ATTRIBUTES": "see above"},
        "untilize_out": op(untilize_out="true"),
        "dst_full_sync_en": op(compute_kernel_config=COMPUTE.replace(")", ";dst_full_sync_en=1)")),
        "a tile other than 32x32": op(output_tile="Tile(tile_shape={16; 32};face_shape={16; 16})"),
        "INPUT_0_DATATYPE is 'UINT32'": op() | {"INPUT_0_DATATYPE": "UINT32"},
        "dram_height_sharded": op() | {"INPUT_1_MEMORY": "DEV_0_DRAM_HEIGHT_SHARDED"},
        "2 batches of A against 4 of B": op()
        | tensor("INPUT_0", (1, 2, 64, 128))
        | tensor("INPUT_1", (1, 4, 128, 256)),
        "do not multiply": op() | tensor("INPUT_1", (1, 1, 64, 256)),
    }
    listing = listed([op(), *rows.values()])
    assert listing.table.height == 1
    for line, (reason, unusable) in enumerate(zip(rows, listing.unusable, strict=True), 3):
        assert reason in unusable.reason
        assert unusable.place == f"line {line}"
    assert listing.profiled.matmul_ns == 1000 * len(rows)


@pytest.mark.parametrize(("stored_b", "transposed"), [((256, 128), True), ((128, 256), False)])
def test_a_transpose_counts_only_if_the_matmul_did_it(listed, stored_b, transposed):
    table = listed([op(transpose_b="true") | tensor("INPUT_1", (1, 1, *stored_b))]).table
    workload = read_row(table.row(0, named=True)).workload
    assert (workload.shape, workload.transpose_b) == ("64x128x256", transposed)


def test_an_activation_is_fused_only_with_a_core_grid(listed):
    relu = {"user_fused_activation": "UnaryWithParam(op_type=UnaryOpType::RELU;params={})"}
    table = listed([op(**relu), op(**relu, user_core_coord="(x=4;y=2)")]).table
    assert table.select("activation", "separate_activation", "grid_x").rows() == [
        ("none", "relu", None),
        ("relu", None, "4"),
    ]


@pytest.mark.parametrize(
    ("config", "m", "memories", "cores", "shards"),
    [
        (ONE_D, 32, ("L1_WIDTH_SHARDED", "DRAM_INTERLEAVED"), 16, ("8x2", "row_major")),
        (TWO_D, 512, ("L1_BLOCK_SHARDED", "DRAM_INTERLEAVED"), 32, ("8x4", "col_major")),
        (DRAM_SHARDED, 32, ("L1_WIDTH_SHARDED", "DRAM_WIDTH_SHARDED"), 64, ("8x1", "row_major")),
    ],
)
def test_shards_are_inferred_from_the_config(listed, config, m, memories, cores, shards):
    row = op(m, 1024, 1024, program_config=config) | {"CORE COUNT": cores}
    placements = zip(("INPUT_0", "INPUT_1", "OUTPUT_0"), (*memories, memories[0]), strict=True)
    [cells] = listed([row | {f"{name}_MEMORY": f"DEV_0_{memory}" for name, memory in placements}]).table.to_dicts()
    assert (cells["a_shard_grid"], cells["a_shard_orientation"]) == shards
    assert "from the config" in cells["inferred"]
    assert as_it_ran(cells).legal


@pytest.mark.parametrize(
    "spec",
    [
        "ShardSpec(grid={[(x=0;y=0) - (x=3;y=3)]};shape=",
        'ShardSpec{grid=[{"start":{"x":0;"y":0};"end":{"x":3;"y":3}]; shape=',
    ],
)
def test_shards_are_taken_from_the_op_that_made_them(listed, spec):
    sharded = {f"{name}_MEMORY": "DEV_0_L1_WIDTH_SHARDED" for name in ("INPUT_0", "OUTPUT_0")}
    norm = op(32, 1024, 1024, code="LayerNorm", output_mem_config=spec) | sharded
    matmul = op(32, 1024, 1024, program_config=DRAM_SHARDED) | sharded | {"INPUT_1_MEMORY": "DEV_0_DRAM_WIDTH_SHARDED"}
    after_the_matmul = matmul | {"INPUT_1_DATATYPE": "BFLOAT8_B"}
    table = listed([norm, matmul, after_the_matmul]).table
    assert table["a_shard_grid"].to_list() == ["4x4", "8x1"]
    assert as_it_ran(table.row(0, named=True)).legal


def test_impossible_times_are_left_out_but_their_calls_count(listed):
    stale = {"DEVICE KERNEL DURATION [ns]": "7000000000.0", "OP TO OP LATENCY [ns]": "-6999000000.0"}
    listing = listed([op() | stale, op() | {"OP TO OP LATENCY [ns]": -900}, op(m=32) | stale])
    assert listing.table[["count", "duration_ns"]].rows() == [("2", "1000.0"), ("1", None)]
    assert listing.profiled == (2000, 2000) and "The times of 2 rows are left out" in listing.notes[-1]


def test_the_board(listed):
    with pytest.raises(InputError, match="does not show its chip; say which with --board"):
        listed([op() | {"DEVICE ARCH": ""}])
    with pytest.raises(InputError, match="taken on wormhole, but p150 is blackhole"):
        listed([op()], board="p150")
    clocked = {"DEVICE FW START CYCLE": 100, "DEVICE FW END CYCLE": 900, "DEVICE FW DURATION [ns]": 1000}
    row = op() | clocked | {"AVAILABLE WORKER CORE COUNT": 56}
    device = ["board", "device_grid", "clock_mhz"]
    assert listed([row], board="n300").table[device].row(0) == ("n300", "8x7", "800.0")
    assert listed([row], device_grid="7x8", clock_mhz="900").table[device].row(0) == ("n150", "7x8", "900.0")
    assert "assuming n150" in listed([row]).notes[0]


def test_a_profile_that_polars_has_read(tmp_path):
    path = write_profile(tmp_path / "ops.csv", [op(), op(m=32), op()])
    assert load_listing(pl.read_csv(path)).table.equals(load_listing(path).table)


def test_a_profile_without_what_is_needed(listed):
    with pytest.raises(InputError, match="without a matmul"):
        listed([op(code="Softmax")])
    with pytest.raises(InputError, match="no device times"):
        listed([op(ns="")])
    with pytest.raises(InputError, match="no ATTRIBUTES column"):
        listed([{"OP Code": "Matmul 32 x 64 x 64", "Device Time": "3 us"}])


SHARDED = op(512, 1024, 1024, program_config=TWO_D) | {"INPUT_0_MEMORY": "DEV_0_L1_BLOCK_SHARDED"}
ODD_CELLS = st.sampled_from(
    ["", "0", "-1", "9" * 18, "1e99", "0[0]", "DEV_0_L1_WIDTH_SHARDED", "DEV_0_L1_HEIGHT_SHARDED", "Matmul"]
    + [SHARDED["ATTRIBUTES"].replace(size, odd) for size in ("=2", "=8") for odd in ("=0", "=99999999999", "=")]
)


@pytest.mark.slow
@settings(max_examples=300)
@given(changes=st.dictionaries(st.sampled_from(list(SHARDED)), ODD_CELLS | st.text(max_size=8), max_size=3))
def test_any_cell_gives_readable_rows_or_a_message(listed, changes):
    try:
        listing = listed([op(), SHARDED | changes])
    except InputError:
        return
    assert all(read_row(cells).duration_ns for cells in listing.table.iter_rows(named=True))
