"""Each dialect, through `explain`, gives the config that flags give."""

import json
import re

import pytest

import autotune
from cost_models.errors import InputError
from tests.pasted_configs import CONFIG, SHAPE, WORKLOAD, edited

PLAN = {"family": "mcast_2d", "grid_x": 8, "grid_y": 4, "in0_block_w": 2, "per_core_m": 8, "per_core_n": 4}
PLAN |= {"subblock_h": 1, "subblock_w": 4, "transpose_mcast": 0}
PRINTED = (
    "MatmulMultiCoreReuseMultiCastProgramConfig(compute_with_storage_grid_size=8-4,in0_block_w=2,out_subblock_h=1,"
    "out_subblock_w=4,out_block_h=8,out_block_w=4,per_core_M=8,per_core_N=4,transpose_mcast=0,"
    "fused_activation=std::nullopt,fuse_batch=1,allowed_worker_cores={[0-0 - 7-3]})"
)
CPP = """// per_core_M = 99
constexpr uint32_t kRows = 1024u / tt::constants::TILE_HEIGHT;
const CoreCoord grid{8, 4};
const auto config =
    ttnn::operations::matmul::MatmulMultiCoreReuseMultiCastProgramConfig{
        .compute_with_storage_grid_size = grid,  /* the whole of it */
        .in0_block_w = static_cast<std::size_t>(5 / 2),
        .out_subblock_h = 1, .out_subblock_w = 4,
        .per_core_M = kRows / grid.y, .per_core_N = 4,
        .transpose_mcast = false, .fused_activation = std::nullopt};"""
MLIR = """#ttnn.matmul_multi_core_reuse_multi_cast_program_config<
  compute_with_storage_grid_size = #ttnn.core_coord<8, 4>, in0_block_w = 2, out_subblock_h = 1, out_subblock_w = 4,
  out_block_h = 8, out_block_w = 4, per_core_m = 8, per_core_n = 4, transpose_mcast = false, fuse_batch = true>"""
ATTRIBUTES = [
    f"program_config = {PRINTED}",
    "bcast_batch = 1",
    "output_mem_config = MemoryConfig(memory_layout=TensorMemoryLayout::BLOCK_SHARDED,buffer_type=BufferType::L1,"
    'shard_spec=ShardSpec{grid=[{"start":{"x":0,"y":0},"end":{"x":7,"y":3}], shape=[256, 128], '
    "orientation=ShardOrientation::ROW_MAJOR},nd_shard_spec=std::nullopt,created_with_nd_shard_spec=0)",
    "output_dtype = DataType::BFLOAT8_B",
    "compute_kernel_config = ComputeKernelConfig(math_fidelity=HiFi4,math_approx_mode=0,fp32_dest_acc_en=1,"
    "packer_l1_acc=1,dst_full_sync_en=0,throttle_level=ThrottleLevel::NO_THROTTLE)",
    "user_core_coord = std::nullopt",
    "output_tile = Tile(tile_shape={32, 32},face_shape={16, 16},num_faces=4)",
    "prefetcher_pipes = {}",
]
LOGGED = ['Launching Device Operation: "Matmul"', "Program Hash: 0", "Attributes:", *(f"\t{a}" for a in ATTRIBUTES)]
OF_THE_CALL = {"out_memory": "l1_block_sharded", "out_dtype": "bfp8", "fidelity": "HiFi4", "fp32_acc": 1}
KEYWORDS = f"""memory_config=ttnn.L1_BLOCK_SHARDED_MEMORY_CONFIG, dtype=ttnn.bfloat8_b,
    compute_kernel_config=ttnn.WormholeComputeKernelConfig(
        math_fidelity=ttnn.MathFidelity.HiFi4, fp32_dest_acc_en=True),
    program_config={CONFIG},"""


@pytest.mark.parametrize(
    "text",
    [
        edited("M=8", "M=1024 // ttnn.TILE_SIZE // 4", "w=2", "w=max(1, math.ceil(3 / 2))", "N=4", "N=2**2"),
        edited("M=8", "M=-(-30 // 4) if 1024 > 512 else unknown", "N=4", "N=int(1 << 2)"),
        "  gx, gy = 8, 4\n  rows: int = 32\n  return " + edited("(8, 4)", "(gx, gy)", "M=8", "M=rows // gy"),
        "self.grid = ttnn.CoreGrid(y=4, x=8)\nif fast:\n  c = " + edited("(8, 4)", "[self.grid.x, self.grid.y]"),
        "sizes = dict(per_core_M=8, per_core_N=4)\n" + edited("per_core_M=8, per_core_N=4", "**sizes"),
        "t = {'m': 8}\n" + edited("M=8", "M=t['m']"),
        f'self.configs = {{\n  "ff1": {CONFIG},',
        f'"ff1": lambda seq_len: {CONFIG},\n)',
        f"```python\r\n>>> {CONFIG}\r\n```".replace(" ", "\u00a0"),
        PRINTED,
        f"2026-01-05 10:00:00 | INFO | model:run:12 - it doesn't fit (using {PRINTED}), sorry",
        CPP,
        CPP.replace("const auto config =\n", "").replace("Config{", "Config config = {"),
        CPP.replace("= grid,", "= {.x = 8, .y = 4},"),
        re.sub(r"(?<= )\.(\w+) = ", r"/*\1=*/", CPP),
        MLIR,
        f"// a comment\n#matmul_program_config = {MLIR}",
    ],
)
def test_every_spelling_of_one_config(explained, text):
    assert explained(text)[0].items() >= PLAN.items()


@pytest.mark.parametrize("text", [CONFIG, PRINTED, CPP, MLIR])
def test_a_text_that_is_read_whole_gets_no_note(explained, text):
    assert explained(text)[1] == ""


@pytest.mark.parametrize(
    "text",
    [
        KEYWORDS,
        f"{KEYWORDS}\n)",
        f"y = ttnn.linear(x, self.w, {KEYWORDS})",
        f"options = dict({KEYWORDS})",
        "\n".join(ATTRIBUTES),
        "\n".join(f"\x1b[37m Op\x1b[0m | \x1b[1mDEBUG\x1b[0m | {line}" for line in LOGGED),
        "\n".join(f"      Op | DEBUG    | {line}" for line in LOGGED),
        "\n".join(f"2025-11-13 18:52:18.315 | debug | Op | {line} (device_operation.hpp:163)" for line in LOGGED),
        str(dict(line.split(" = ") for line in ATTRIBUTES)).replace(",", ";"),
    ],
)
def test_the_keywords_of_a_call_are_read_without_the_call(explained, text):
    config, notes = explained(text)
    assert config.items() >= (PLAN | OF_THE_CALL).items()
    assert notes in (
        "",
        "Not read from the text: the shards of memory_config (the output's follow the program config).",
    )


def test_a_fragment_whose_placement_breaks_the_config_is_not_called_legal(explained):
    text = f"memory_config=ttnn.L1_BLOCK_SHARDED_MEMORY_CONFIG, program_config={edited('h=1', 'h=2', 'w=4', 'w=2')}"
    assert (explained(text)[0]["legal"], explained(text.partition(", ")[2])[0]["legal"]) == (0, 1)


def test_a_whole_op_of_tt_mlir(explained):
    compute = "#ttnn.device_compute_kernel_config<math_fidelity = hifi4, fp32_dest_acc_en = true>"
    config, notes = explained(
        f'%3 = "ttnn.linear"(%0, %1, %2) <{{compute_config = {compute}, matmul_program_config = {MLIR}, '
        "transpose_a = false, transpose_b = true}> : (tensor<1024x1024xbf16, #layout>) -> tensor<1024x1024xbf16>"
    )
    assert config.items() >= (PLAN | {"bias": 1, "transpose_b": 1, "fidelity": "HiFi4", "fp32_acc": 1}).items()
    assert notes.startswith("Not read from the text: (tensor(1024x1024xbf16")


@pytest.mark.parametrize(
    ("old", "new", "flags"),
    [
        ("w=2", "w=self.args.dim // 32 // cores", ["--in0-block-w", 2]),
        ("M=8", "M=per_core_M", ["--per-core-m", 8]),
        ("N=4", "N=self.find_largest_divisor(n, 8)", ["--per-core-n", 4]),
        ("(8, 4)", "grid", ["--grid-x", 8, "--grid-y", 4]),
        ("(8, 4)", "(8, rows)", ["--grid-y", 4]),
        ("False", "is_tall", ["--no-transpose-mcast"]),
        ("None", "self.activation", ["--activation", "none"]),
        ("M=8", "M=tall ? 8 : 4", ["--per-core-m", 8]),
    ],
)
def test_a_variable_takes_its_flag_and_asks_for_it(cli, explained, old, new, flags):
    assert explained(edited(old, new), *flags)[0].items() >= PLAN.items()
    refused = cli("explain", edited(old, new), *SHAPE)
    assert refused.exit_code == 2
    assert flags[0].replace("--no", "-") in refused.stderr


@pytest.mark.parametrize(
    "before", ["r = 8\nif small:\n    r = 4", "r = 4\nr *= 2", "def f(r=8):", "for r in (4, 8):", "r = r", "r = 8 // 0"]
)
def test_a_name_with_no_single_value_is_not_guessed(before):
    with pytest.raises(InputError, match=r"no value for per_core_M=.*--per-core-m"):
        autotune.explain(WORKLOAD, f"{before}\n{edited('M=8', 'M=r')}")


def test_a_flag_overrides_a_value_that_would_be_refused(explained):
    text = edited("None", "ttnn.UnaryOpType.TANH", "w=2", "w=7 / 2")
    assert explained(text, "--activation", "relu", "--in0-block-w", 2)[0].items() >= PLAN.items()


def test_a_variable_is_not_read_by_its_name(cli, explained):
    text = (
        f"ttnn.linear(x, w, program_config={CONFIG}, memory_config=cfg['L1_MEMCFG'], compute_kernel_config=self.HiFi2)"
    )
    assert "--fidelity, --out-memory" in cli("explain", text, *SHAPE).stderr
    config, notes = explained(text, "--out-memory", "dram_interleaved", "--fidelity", "HiFi3")
    assert config["fidelity"] == "HiFi3"
    assert "compute kernel config is not in the text" in notes


def test_the_devices_own_grid_is_the_boards(explained):
    text = "g = device.compute_with_storage_grid_size()\n" + edited("(8, 4)", "(g.x, g.y - 1)")
    config, notes = explained(text, "--board", "p150")
    assert (config["grid_x"], config["grid_y"], "11x10" in notes) == (11, 9, True)


@pytest.mark.parametrize(
    ("written", "activation"),
    [
        ("ttnn.UnaryOpType.GELU_TANH", "gelu_tanh"),
        ("ttnn.UnaryWithParam(ttnn.UnaryOpType.GELU_TANH)", "gelu_tanh"),
        ("(ttnn.UnaryOpType.GELU, True)", "gelu_approx"),
        ("[ttnn.UnaryOpType.GELU, False]", "gelu"),
        ("UnaryWithParam(op_type=UnaryOpType::GELU, params=[1])", "gelu_approx"),
        ("BasicUnaryWithParam<float>(op_type=UnaryOpType::SILU;param={})", "silu"),
    ],
)
def test_activations(explained, written, activation):
    assert explained(edited("None", written))[0]["activation"] == activation


def test_gelu_tanh_is_printed_back_as_itself(cli):
    text = edited("None", "ttnn.UnaryOpType.GELU_TANH")
    assert "UnaryOpType.GELU_TANH" in autotune.emit(WORKLOAD, text).ttnn_config
    assert "no GELU_TANH" in cli("explain", *SHAPE, text, "--ttnn-version", "0.73.1").stdout
    fast = edited("None", "ttnn.UnaryWithParam(ttnn.UnaryOpType.GELU_TANH, 1.0)")
    assert "'gelu_tanh_approx' is not modelled" in cli("explain", *SHAPE, fast).stderr


@pytest.mark.parametrize(
    ("text", "flags", "named"),
    [
        (f"ttnn.matmul(a, b, program_config={CONFIG}, optional_output_tensor=out)", [], "optional_output_tensor"),
        (f"program_config={CONFIG}, new_keyword=3", [], "new_keyword"),
        (f"a = ttnn.from_torch(x, dtype=ttnn.bfloat4_b)\nc = {CONFIG}", [], "text: a."),
        (f"c = {CONFIG}\nc.in0_block_w = 5", [], "c.in0_block_w"),
        (edited("None,", "None, **others"), [], "**others"),
        (f"global_cb=self.cb if self.prefetch else None, program_config={CONFIG}", [], "global_cb"),
        (f"ttnn.matmul(a, b, program_config={CONFIG})", [], "LoFi"),
        (edited("in0_block_w=2, ", ""), [], "chosen here: in0_block_w 4"),
        (f"program_config={CONFIG}, activation='relu'", [], "second op"),
        (f"LOGOS_MM_CFG strategy=vendor\n{CONFIG}", [], "beside the cfg line"),
        (f"self.project(x, {KEYWORDS})", [], "project(...) are read as ttnn.matmul's"),
        (f"Layer(weight_dtype=ttnn.bfloat4_b, mm={CONFIG})", [], "text: weight_dtype."),
        (f"running with dtype=bfp8 config={PRINTED}", [], "text: dtype."),
        (CONFIG, ["--family", "mcast_1d_in0"], "not used: "),
        (CONFIG, ["--workers-per-bank", 2], "workers_per_bank (it is 1)"),
        (CONFIG, ["--bias-dtype", "fp32"], "bias_dtype is not used"),
        ("dtype=ttnn.bfloat16", ["--family", "auto", "--in0-block-w", 32], "in0_block_w (it is"),
    ],
)
def test_what_is_not_used_or_is_assumed_is_named(explained, text, flags, named):
    assert named in explained(text, *flags)[1]


@pytest.mark.parametrize(
    "keyword", ["prefetcher_pipes=pipes", "global_cb=cb", "in0_column_offset=64", "untilize_out=1"]
)
@pytest.mark.parametrize("form", ["{}", "ttnn.linear(a, b, {})"])
def test_what_would_change_the_verdict_is_refused(keyword, form):
    with pytest.raises(InputError, match=f"{keyword.partition('=')[0]} is not modelled"):
        autotune.explain(WORKLOAD, form.format(f"program_config={CONFIG}, {keyword}"))


def test_a_call_with_no_dtype_gives_that_of_a(explained):
    assert explained("ttnn.matmul(a, b)", "--a-dtype", "bfp8")[0]["out_dtype"] == "bfp8"


@pytest.mark.parametrize(
    "flags",
    [
        ["--family", "mcast_2d", "--activation", "gelu_approx", "--fidelity", "HiFi3", "--transpose-mcast"],
        ["--family", "mcast_1d_in1", "--activation", "relu", "--fp32-acc"],
        ["--family", "reuse", "--batch", 2, "--b-batched", "--m", 64, "--n", 64],
        [
            *("--family", "dram_sharded", "--m", 32, "--b-memory", "dram_width_sharded", "--a-shard-cores", 8),
            *("--a-memory", "l1_width_sharded", "--out-memory", "l1_width_sharded"),
        ],
    ],
)
def test_the_form_of_tt_mlir_reads_back(cli, explained, flags):
    report = json.loads(cli("explain", *SHAPE, *flags, "--mlir", "--json").stdout)
    assert report["mlir"].startswith("#matmul_program_config = #ttnn.matmul_multi_core_reuse_")
    assert report["mlir"] in cli("emit", *SHAPE, *flags, "--mlir").stdout
    placed = flags[2:] if flags[1] in ("reuse", "dram_sharded") else []
    assert explained(report["mlir"], *placed)[0] == report["config"]


def test_a_family_that_tt_mlir_lacks_says_so(cli):
    assert "// tt-mlir has no config for a minimal" in cli("explain", *SHAPE, "--family", "minimal", "--mlir").stdout


def as_diff(*, header=""):
    lines = edited("(", "(\n", ", ", ",\n").replace("(\n8,\n4)", "(8, 4)").splitlines()
    changed = [f"-{line.replace('=2', '=1')}\n+{line}" if "in0_block_w" in line else f" {line}" for line in lines]
    return header + "\n".join(changed)


@pytest.mark.parametrize(
    ("text", "is_a_side"),
    [
        (as_diff(), True),
        (
            as_diff(header="diff --git a/m.py b/m.py\nindex 1..2\n--- a/m.py\n+++ b/m.py\n@@ -1,9 +1,9 @@ def f(x):\n"),
            True,
        ),
        (re.sub("(?m)^", "-", edited("_w=2", "_w=1")) + "\n" + re.sub("(?m)^", "+", CONFIG), True),
        *((re.sub("(?m)^", margin, CONFIG), False) for margin in ("+", "-    ", "> ", "> +", "117: ", "  12\t")),
    ],
)
def test_a_config_is_read_without_the_margin_of_a_diff_a_quote_or_a_listing(explained, text, is_a_side):
    config, notes = explained(text)
    assert config.items() >= PLAN.items()
    assert notes == ("The text is a diff, and is read as it stands after the change." if is_a_side else "")


def layout(grid, tile, buffer, sharding):
    memref = f"memref<1x1x!ttcore.tile<32x32, {tile}>, {buffer}>"
    return f"#ttnn.ttnn_layout<(d0, d1) -> (d0, d1), <{grid}>, {memref}, <{sharding}>>"


@pytest.mark.parametrize(
    ("text", "cells"),
    [
        (
            f'%2 = "ttnn.linear"(%0, %1, %b) <{{matmul_program_config = {MLIR}, transpose_b = true}}> : '
            "(tensor<2x512x256xbf16, #x>, tensor<1024x256x!ttcore.tile<32x32, bfp_bf4>, #y>,\n tensor<1024xf32, #z>)"
            " -> tensor<2x512x1024xbf16, #x> loc(#loc3)",
            PLAN | {"m": 512, "k": 256, "n": 1024, "batch": 2, "b_dtype": "bfp4", "bias": 1, "bias_dtype": "fp32"},
        ),
        (
            f"#l1 = #ttnn.buffer_type<l1>\n#a = {layout('4x2', 'bf16', '#l1', 'block_sharded')}\n"
            f'%2 = "ttnn.matmul"(%0, %1) : (tensor<128x64xbf16, #a>, '
            f"tensor<64x96xbf16, {layout('1x1', 'bfp_bf8', '#ttnn.buffer_type<dram>', 'interleaved')}>) -> "
            f"tensor<128x96xf32, {layout('8x8', 'f32', '#l1', 'interleaved')}>",
            {"a_memory": "l1_block_sharded", "a_shard_grid": "2x4", "b_dtype": "bfp8", "out_memory": "l1_interleaved"},
        ),
        (
            '"ttnn.matmul"(%0, %1) <{transpose_a = true}> : (tensor<3x64x32xbf16>, tensor<3x64x96xbf16>) '
            "-> tensor<3x32x96xbf16>",
            {"m": 32, "k": 64, "n": 96, "batch": 3, "b_batched": 1},
        ),
    ],
)
def test_the_types_of_a_tt_mlir_op_give_its_workload(cli, text, cells):
    report = json.loads(cli("explain", "-", "--json", input=text).stdout)
    assert report["config"].items() >= cells.items()
    assert "Not read" not in " ".join(report["notes"])


@pytest.mark.parametrize(
    ("keywords", "flags", "numerics"),
    [
        ("", [], ("HiFi2", 0, 1)),
        ("dtype=ttnn.float32", [], ("HiFi2", 1, 0)),
        ("", ["--a-dtype", "bfp8", "--b-dtype", "bfp4"], ("LoFi", 0, 1)),
        (f"program_config={CONFIG}", ["--a-dtype", "fp32", "--b-dtype", "fp32"], ("HiFi3", 1, 0)),
        ("", ["--a-dtype", "fp32", "--b-dtype", "fp32", "--board", "p150", "--no-fp32-acc"], ("HiFi4", 0, 0)),
    ],
)
def test_a_call_with_no_compute_config_keeps_the_numerics_that_ttnn_gives_it(explained, keywords, flags, numerics):
    config, _ = explained(f"ttnn.matmul(a, b, {keywords})", *flags)
    assert (config["fidelity"], config["fp32_acc"], config["packer_l1_acc"]) == numerics


@pytest.mark.parametrize("opening", ["-    in0_block_w=1,", "-in0_block_w=1,", "--- a/m.py\n+++ b/m.py"])
def test_a_diff_that_opens_with_a_minus_is_no_flag(cli, opening):
    result = cli("explain", *SHAPE, f"{opening}\n+    in0_block_w=8,\n", "--family", "mcast_2d", "--json")
    assert json.loads(result.stdout)["config"]["in0_block_w"] == 8
