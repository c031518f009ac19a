"""Profiles as they reach us: cut by signposts, packed, summarised, or saved by a spreadsheet."""

import csv
import gzip
from pathlib import Path

import pytest

from autotune.readers.inputs import load_listing
from autotune.readers.profiler.window import Window
from autotune.tables.rows import read_row
from cost_models.errors import InputError
from tests.profiles import op, tensor, write_profile

RELU = "{BasicUnaryWithParam<float>(op_type=UnaryOpType::RELU;param={})}"
CONFIG = (
    "MatmulMultiCoreReuseMultiCastProgramConfig(compute_with_storage_grid_size=8-2;in0_block_w=2;out_subblock_h=1;"
    "out_subblock_w=1;per_core_M=1;per_core_N=1;transpose_mcast=0)"
)
SPARSE_CONFIG = (
    "MatmulMultiCoreReuseMultiCast1DProgramConfig(compute_with_storage_grid_size=(x=8;y=1);in0_block_w=1;"
    "out_subblock_h=1;out_subblock_w=1;per_core_M=2;per_core_N=1;fuse_batch=0;mcast_in0=1)"
)
SUMMARY = """ID,OP Code,Device Time,Cores,Math Fidelity,Output Datatype,Input 0 Datatype,Input 1 Datatype,\
Input 0 Memory,Inner Dim Block Size,Output Subblock H,Output Subblock W,DRAM Sharded
2,MatmulDeviceOperation 64 x 1024 x 2048,25.5,64,LoFi BF16 x BFP8 => BF16,BFLOAT16,BFLOAT16,BFLOAT8_B,\
DEV_0_DRAM_INTERLEAVED,4,2,1,False
3,LayerNorm,74.5,64,HiFi4,BFLOAT16,BFLOAT16,,DEV_0_DRAM_INTERLEAVED,,,,False
4,Matmul b={4} x 32 x 64 x 96,50 \u03bcs,4,HiFi2 BF16 x BF16 => BF16,BFLOAT16,BFLOAT16,BFLOAT16,\
DEV_0_L1_INTERLEAVED,,,,False
5,Matmul 32 x 1024 x 3072,50,12,HiFi2 BF16 x BF16 => BF16,BFLOAT16,BFLOAT16,BFLOAT16,DEV_0_L1_WIDTH_SHARDED,4,,,True
"""


@pytest.fixture
def listed(tmp_path):
    def listing(rows, window=None, **cells):
        return load_listing(write_profile(tmp_path / "ops.csv", rows), cells=cells, window=window or Window())

    return listing


def signpost(name):
    return {"OP CODE": name, "OP TYPE": "signpost"}


SIGNPOSTED = [op(m=32), signpost("warm"), op(m=64), signpost("run"), op(m=96), signpost("run"), op(m=128)]


@pytest.mark.parametrize(
    ("rows", "window", "kept"),
    [
        (SIGNPOSTED, {}, [128]),
        ([*SIGNPOSTED, signpost("stop"), op(code="Untilize")], {}, [128]),
        ([op(m=32), signpost("stop")], {}, [32]),
        (SIGNPOSTED, {"start_signpost": "warm"}, [64, 96, 128]),
        (SIGNPOSTED, {"end_signpost": "run"}, [32, 64]),
        (SIGNPOSTED, {"start_signpost": "run", "end_signpost": "run"}, [96]),
        (SIGNPOSTED, {"ignore_signposts": True}, [32, 64, 96, 128]),
    ],
)
def test_signposts_choose_the_window(listed, rows, window, kept):
    listing = listed(rows, Window(**window))
    assert listing.table["m"].cast(int).to_list() == kept
    assert listing.profiled.all_ops_ns == 1000 * len(kept)
    assert ("signpost" in listing.notes[0]) == ("ignore_signposts" not in window)


def test_sweep_takes_the_window_as_flags(cli):
    write_profile(Path("ops.csv"), SIGNPOSTED)
    swept = cli("sweep", "ops.csv", "--start-signpost", "warm", "--end-signpost", "run", "--budget", 4, "--out", "out")
    assert "1 of the 4 matmul calls" in " ".join(swept.stdout.split())
    assert load_listing("out/best.parquet").table["m"].to_list() == [64]


def test_a_window_that_cannot_be_had(listed, tmp_path):
    with pytest.raises(InputError, match="no signpost 'rnu'; it has 'warm', 'run'"):
        listed(SIGNPOSTED, Window(start_signpost="rnu"))
    with pytest.raises(InputError, match="no matmul after the signpost 'end'"):
        listed([op(), signpost("end")], Window(start_signpost="end"))
    with pytest.raises(InputError, match="only a profile has signposts"):
        listed([{"m": 32, "k": 32, "n": 32}], Window(start_signpost="run"))


def test_a_packed_profile(tmp_path):
    plain, packed = write_profile(tmp_path / "ops.csv", [op(), op(m=32)]), tmp_path / "ops.csv.gz"
    packed.write_bytes(gzip.compress(plain.read_bytes()))
    assert load_listing(packed).table.equals(load_listing(plain).table)
    for damaged in (packed.read_bytes()[:-30], plain.read_bytes()):
        packed.write_bytes(damaged)
        with pytest.raises(InputError, match=r"cannot read .*ops\.csv\.gz"):
            load_listing(packed)


@pytest.mark.parametrize("rows", ["16.384", "16.384[16.384]", "16 384", "16384,0"])
def test_thousands_marks_in_a_profile_with_semicolons(tmp_path, rows):
    row = op(m=16384, ns="21.000") | {"INPUT_0_Y_PAD[LOGICAL]": rows, "OUTPUT_0_Y_PAD[LOGICAL]": "16.384"}
    with (path := tmp_path / "ops.csv").open("w", newline="") as file:
        csv.writer(file, delimiter=";").writerows([row.keys(), row.values()])
    assert load_listing(path).table["m", "duration_ns"].row(0) == ("16384", "21000.0")


@pytest.mark.parametrize(
    ("start", "end", "clock"),
    [
        ("1.23457E+12", "1.23458E+12", "1000.0"),
        ("1234570000000", "1234580000000", "1000.0"),
        ("1234570000123", "1234580000123", "1159.0"),
        ("1.234570000123e12", "1.234580000123e12", "1159.0"),
    ],
)
def test_no_clock_is_derived_from_rounded_cycles(listed, start, end, clock):
    cycles = {"DEVICE FW START CYCLE": start, "DEVICE FW END CYCLE": end, "DEVICE FW DURATION [ns]": 8_628_000}
    listing = listed([op() | cycles], board="n150")
    assert float(listing.table["clock_mhz"][0]) == float(clock)
    assert ("rounded" in listing.notes[0]) == (clock == "1000.0")


@pytest.mark.parametrize("cores", [20, 7, 48])
def test_a_part_of_a_chip_asks_for_its_grid(listed, cores):
    rows = [op() | {"AVAILABLE WORKER CORE COUNT": cores}]
    with pytest.raises(InputError, match=f"shows {cores} cores .* --device-grid"):
        listed(rows)
    assert listed(rows, device_grid="5x4").table["device_grid"][0] == "5x4"


def test_a_matmul_on_fewer_cores_than_the_others_is_not_tuned_for_all(listed):
    listing = listed([op() | {"AVAILABLE WORKER CORE COUNT": cores} for cores in (64, 20)])
    assert (listing.table.height, "only 20" in listing.unusable[0].reason) == (1, True)


def test_an_activation_that_follows_is_recorded(listed):
    def unary(m, chain=RELU, **others):
        return op(m, 256, 256, code="UnaryDeviceOperation", op_chain=chain, **others)

    bias = op(128, 256, 256, code="BinaryNg", binary_op_type="BinaryOpType::ADD") | tensor("INPUT_1", (1, 1, 1, 256))
    rows = [
        op(m=32),
        op(m=32, device=1),
        unary(32),
        op(m=64),
        unary(32),
        op(m=96, user_fused_activation=RELU),
        unary(96),
    ]
    rows += [op(m=128), bias, unary(128, RELU.replace("RELU;param={", "GELU;param={1"))]
    listing = listed(rows)
    assert listing.table["activation_follows"].to_list() == ["relu", None, None, "gelu_approx"]
    assert listing.table["activation"].to_list() == ["none"] * 4


def test_a_row_says_whether_its_config_is_a_guess_and_whether_its_cores_agree(listed):
    cores = read_row({"m": 64, "k": 128, "n": 256}).case().flow.cores
    rows = [op(program_config=CONFIG), op() | {"CORE COUNT": cores}, op(k=256) | {"CORE COUNT": cores + 1}]
    assert listed(rows).table["config_source", "guess_contradicted"].rows() == [
        ("recorded", "0"),
        ("guessed", "0"),
        ("guessed", "1"),
    ]


def test_the_variants_of_matmul_and_attention_become_rows(listed):
    sparse = op(code="SparseMatmulDeviceOperation", program_config=SPARSE_CONFIG, nnz="4", is_input_a_sparse="false")
    sparse |= tensor("INPUT_0", (1, 2, 64, 128)) | tensor("INPUT_1", (1, 8, 128, 256)) | tensor("INPUT_2", (1, 1, 2, 8))
    split = op(code="MinimalMatmulDeviceOperation", chunks="2") | tensor("OUTPUT_0", (1, 1, 64, 128))
    fused = op(code="MinimalMatmulDeviceOperation", fused_ternary_scalar="1")
    fused |= tensor("INPUT_2", (1, 1, 64, 256)) | tensor("INPUT_3", (1, 1, 1, 256))
    chunks = "SDPAProgramConfig(compute_with_storage_grid_size=8-4,q_chunk_size=64,k_chunk_size=128)"
    attention = op(code="SDPAOperation", is_causal="true", program_config=chunks) | tensor("INPUT_0", (1, 8, 256, 64))
    attention |= tensor("INPUT_1", (1, 2, 256, 64)) | tensor("INPUT_2", (1, 2, 256, 64))
    table = listed([sparse, attention, split, fused]).table
    assert table["batch", "experts", "active_experts", "bias"].row(0) == ("2", "8", "2.0", "0")
    assert table["heads", "kv_heads", "q_len", "grid_y", "k_chunk"].row(1) == ("8", "2", "256", "4", "128")
    assert table["n", "out_chunks", "addcmul", "bias"].rows()[2:] == [("256", "2", None, "0"), ("256", None, "1", "0")]


def test_one_a_against_a_batch_of_b(listed):
    row = op() | tensor("INPUT_1", (1, 4, 128, 256)) | tensor("OUTPUT_0", (1, 4, 64, 256))
    assert listed([row]).table["batch", "a_batched", "b_batched"].row(0) == ("4", "0", "1")


def test_an_attribute_that_is_not_read_is_named(listed):
    assert listed([op(new_option="true")]).notes[-1] == "These ATTRIBUTES are not read: new_option."


def test_the_summary_of_tt_perf_report(cli):
    Path("summary.csv").write_text(SUMMARY, encoding="utf-8")
    listing = load_listing("summary.csv", cells={"board": "n150"})
    first, batched, sharded = map(read_row, listing.table.iter_rows(named=True))
    assert (first.workload.shape, first.workload.b_dtype, first.workload.fidelity) == ("64x1024x2048", "bfp8", "LoFi")
    assert (first.duration_ns, first.case().plan.in0_block_w) == (25_500, 4)
    assert (batched.workload.shape, batched.workload.a_memory) == ("32x64x96 (batch 4)", "l1_interleaved")
    assert (sharded.case().plan.family, sharded.workload.b_memory) == ("dram_sharded", "dram_width_sharded")
    assert listing.profiled == (200_000, 125_500)
    assert set(listing.table["config_source"]) == {"guessed"}
    swept = cli("sweep", "summary.csv", "--board", "n150", "--budget", 8, "--out", "out")
    assert (swept.exit_code, "Assumed:" in swept.stdout) == (0, True)


@pytest.mark.parametrize(("rate", "n", "is_transposed"), [("115.343", 6144, True), ("36.7", 1536, False)])
def test_a_summarys_dram_rate_shows_the_n_that_a_transposed_b_hides(tmp_path, rate, n, is_transposed):
    header = "OP Code,Device Time,DRAM,DRAM %,Math Fidelity,Output Datatype,Input 0 Datatype,Input 1 Datatype\n"
    row = "Matmul 1024 x 1536 x 1536,300.0,{},22.5,HiFi2,BFLOAT16,BFLOAT16,BFLOAT16\n"
    (path := tmp_path / "summary.csv").write_text(header + row.format(rate))
    workload = read_row(load_listing(path, cells={"board": "p150"}).table.row(0, named=True)).workload
    assert (workload.n, workload.transpose_b) == (n, is_transposed)
    path.write_text(header + row.format("5.0"))
    with pytest.raises(InputError, match="B may be transposed"):
        load_listing(path, cells={"board": "p150"})
