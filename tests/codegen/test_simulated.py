"""Bundles through the real compiler and the simulator. Each run costs seconds, so each combines many features."""

import re

import pytest

from autotune.api.verify import verify
from autotune.support.files import write_text
from codegen.bundle import standalone_launcher
from cost_models.problem.workload import Workload
from tests.codegen.native import bundle_of, case_for

pytestmark = pytest.mark.usefixtures("toolchain")

HOST, TTNN = "host.cpp", "run_ttnn.py"
FP32 = dict.fromkeys(("a_dtype", "b_dtype", "out_dtype", "bias_dtype"), "fp32")
WIDTH, BLOCK, BANKS = "l1_width_sharded", "l1_block_sharded", "dram_width_sharded"
ON_HEIGHT_SHARDS = dict.fromkeys(("a_memory", "b_memory", "out_memory"), "l1_height_sharded") | {"a_shard_cores": 2}
IN_L1 = dict.fromkeys(("a_memory", "b_memory", "out_memory"), "l1_interleaved")


def plan(family, grid, k_block, *, block=None, subblock=None, **others):
    sizes = dict(zip(("out_block_h", "out_block_w"), block, strict=True)) if block else {}
    sizes |= dict(zip(("subblock_h", "subblock_w"), subblock, strict=True)) if subblock else {}
    return {"family": family, "grid_x": grid[0], "grid_y": grid[1], "in0_block_w": k_block, **sizes, **others}


EXECUTED = {
    "2D on both NoCs, ragged, unaligned K, packer sums, bias": (
        *("n150", HOST, Workload(m=90, k=70, n=224, bias=True, fidelity="LoFi")),
        plan("mcast_2d", (4, 2), 1, subblock=(1, 2)),
    ),
    "2D transposed, a batch loop, reloaded sums, ReLU": (
        *("p150", TTNN, Workload(m=96, k=96, n=64, batch=2, packer_l1_acc=False, activation="relu", fidelity="LoFi")),
        plan("mcast_2d", (2, 2), 1, subblock=(1, 1), transpose_mcast=True, fuse_batch=False),
    ),
    "chains with relays, short last blocks, fp32 sums, bias": (
        *("n150", TTNN, Workload(m=90, k=90, n=250, fp32_acc=True, bias=True, activation="relu", fidelity="LoFi")),
        plan("minimal", (3, 3), 2, block=(1, 2), subblock=(1, 1)),
    ),
    "chains the other way, with a core that has no rows": (
        *("p150", TTNN, Workload(m=128, k=64, n=96, fidelity="HiFi3")),
        plan("minimal", (3, 3), 1, block=(2, 1), subblock=(2, 1)),
    ),
    "chained A, replicated B, single buffers, transposes, batched B, L1, SiLU": (
        *("p150", HOST),
        Workload(
            m=60, k=90, n=96, batch=2, b_batched=True, transpose_a=True, transpose_b=True, activation="silu", **IN_L1
        ),
        plan("custom", (3, 2), 1, a_sharing="chain", b_sharing="replicated", buffer_depth=1),
    ),
    "replicated A, broadcast B, triple buffers, transposed fp32 A, throttled": (
        *("n150", TTNN, Workload(m=96, k=100, n=64, transpose_a=True, a_dtype="fp32", packer_l1_acc=False, bias=True)),
        plan("custom", (2, 2), 1, a_sharing="replicated", b_sharing="broadcast", buffer_depth=3, throttle_level=2),
    ),
    "1D wrapped onto a part row, fp32 sums straight into the output": (
        *("n150", TTNN, Workload(m=64, k=80, n=160, fp32_acc=True, packer_l1_acc=False, **FP32)),
        plan("mcast_1d_in0", (3, 2), 1, subblock=(1, 1)),
    ),
    "1D down a fused batch, several out blocks, a full DST": (
        *("p150", TTNN, Workload(m=100, k=128, n=128, batch=2)),
        plan("mcast_1d_in1", (2, 1), 2, block=(2, 4), subblock=(2, 4)),
    ),
    "reuse of blocks that span batches, GELU after a bias": (
        *("n150", HOST),
        Workload(m=40, k=96, n=32, batch=6, b_batched=True, bias=True, activation="gelu", packer_l1_acc=False),
        plan("reuse", (2, 1), 1, subblock=(1, 1), per_core_m=4),
    ),
    "multicore with sums held in DST, approximate GELU": (
        *("p150", HOST, Workload(m=64, k=96, n=64, activation="gelu_approx", math_approx=True, fidelity="HiFi4")),
        {"family": "multicore"},
    ),
    "three uneven slices of K with fp32 sums, a held A, bias and ReLU": (
        *("n150", TTNN, Workload(m=60, k=120, n=64, fp32_acc=True, bias=True, activation="relu", fidelity="LoFi")),
        plan("custom", (3, 1), 1, block=(2, 1), subblock=(1, 1), k_splits=3, per_core_m=2, per_core_n=2),
    ),
    "slices of K beside the banks, into a sharded output": (
        *("p150", HOST, Workload(m=32, k=90, n=96, b_memory=BANKS, out_memory=WIDTH, fidelity="LoFi")),
        plan("custom", (11, 10), 2, k_splits=2),
    ),
    "block shards sent in turn, by an owner with no work too, and packed in place": (
        *(
            "n150",
            HOST,
            Workload(m=96, k=90, n=64, a_memory=BLOCK, a_shard_grid="3x2", out_memory=BLOCK, fidelity="LoFi"),
        ),
        plan("mcast_2d", (3, 2), 1),
    ),
    "dram_sharded with a K block that is gathered from two shards, prefetches, and a bias in the banks": (
        *("p150", TTNN),
        Workload(m=20, k=250, n=64, a_memory=WIDTH, a_shard_cores=8, b_memory=BANKS, out_memory=WIDTH, bias=True),
        {"family": "dram_sharded", "in0_block_w": 2},
    ),
    "all three tensors used where their height shards lie": (
        *("n150", TTNN, Workload(m=40, k=50, n=32, batch=2, b_batched=True, **ON_HEIGHT_SHARDS)),
        plan("reuse", (2, 1), 2),
    ),
}
LAYER = {"m": 2048, "k": 4100, "n": 4096, "bias": True}
COMPILED = [
    ("n150", HOST, Workload(**LAYER, a_dtype="bfp8", b_dtype="bfp4", out_dtype="bfp8", activation="gelu"), {}),
    ("p150", HOST, Workload(**LAYER, a_dtype="bfp4", b_dtype="bfp8", out_dtype="bfp4", transpose_a=True), {}),
    ("n150", TTNN, Workload(**LAYER, a_dtype="bfp4", b_dtype="bfp8", out_dtype="bfp4", transpose_a=True), {}),
    ("p150", TTNN, Workload(**LAYER, a_dtype="bfp8", b_dtype="bfp4", bias_dtype="bfp8"), {"family": "minimal"}),
    (
        *("p150", TTNN),
        Workload(m=64, k=6100, n=4608, b_dtype="bfp8", a_memory=WIDTH, b_memory=BANKS, out_memory=WIDTH, fp32_acc=True),
        {"family": "custom", "k_splits": 12, "in0_block_w": 2},
    ),
]


def written(folder, workload, given, board="n150"):
    for name, text in bundle_of(workload, given, board).files.items():
        write_text(folder / name, text)
    return folder


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def simulate(folder, launcher, **options):
    return verify(folder, launcher=launcher, device="simulator", ledger=None, **options)


@pytest.mark.slow
@pytest.mark.parametrize(("board", "launcher", "workload", "given"), EXECUTED.values(), ids=EXECUTED)
def test_every_element_is_right(board, launcher, workload, given, tmp_path):
    result = simulate(written(tmp_path, workload, given, board), launcher, seed=7)
    assert result.outcome == "passed", result.log
    assert f"AUTOTUNE_ELEMENTS checked={workload.batch * workload.m * workload.n} wrong=0" in result.log
    assert "AUTOTUNE_TIME" not in result.log
    assert "warning:" not in result.log


@pytest.mark.slow
@pytest.mark.parametrize(("board", "launcher", "workload", "given"), COMPILED)
def test_block_float_layers_compile_at_full_size(board, launcher, workload, given, tmp_path):
    result = simulate(written(tmp_path, workload, given, board), launcher, compile_only=True)
    assert result.outcome == "compiled", result.log


@pytest.mark.slow
def test_a_wrong_tile_that_the_reference_fill_hides_still_fails(tmp_path):
    folder = written(tmp_path, Workload(m=256, k=32, n=32), plan("mcast_1d_in1", (2, 1), 1))
    edit(folder / "kernels/a_reader.cpp", "get_noc_addr(row * 1 + column)", "get_noc_addr(row % 7)")
    result = simulate(folder, HOST)
    assert result.outcome == "failed"
    assert re.search(r"LOGOS_CHECKSUM (\S+) golden \1\nAUTOTUNE_WRONG batch=0 row=224 ", result.log)


@pytest.mark.slow
def test_padding_that_is_not_cleared_fails(tmp_path):
    folder = written(tmp_path, Workload(m=32, k=31, n=32), {})
    edit(folder / "kernels/a_reader.cpp", "k_left = 31", "k_left = 32")
    assert simulate(folder, TTNN).outcome == "failed"


@pytest.mark.slow
def test_the_standalone_launcher_follows_its_tensors_to_new_addresses(tmp_path):
    """The first launch's tensors are kept alive, so those of the second lie elsewhere."""
    workload = Workload(m=32, k=64, n=64, a_memory=WIDTH, a_shard_cores=2, out_memory=WIDTH, bias=True)
    case = case_for(workload, plan("mcast_1d_in0", (2, 1), 1))
    folder = written(tmp_path, workload, plan("mcast_1d_in0", (2, 1), 1))
    write_text(folder / "standalone.py", standalone_launcher(case))
    keeping = """
import standalone
KEPT, builds, build = [], [], standalone.make_program
standalone.make_program = lambda *arguments: builds.append(1) or build(*arguments)
def matmul(out, **inputs):
    KEPT.append([*inputs.values(), standalone.matmul(**inputs)])
    print("BUILDS", len(builds), "ADDRESSES", *(len({each.buffer_address() for each in same}) for same in zip(*KEPT)))
    return KEPT[-1][-1]
"""
    edit(folder / "run_ttnn.py", "# ---- How it is checked ----", keeping)
    result = simulate(folder, TTNN)
    assert result.outcome == "passed", result.log
    assert "BUILDS 1 ADDRESSES 2 2 2 2" in result.log


@pytest.mark.slow
def test_the_hosts_timing_loop_runs(tmp_path):
    """It is meant for a card, so this is the only way in which it has run."""
    folder = written(tmp_path, Workload(m=32, k=32, n=64), {})
    edit(folder / "host.cpp", 'if (device_kind == "card") print_time(chip, options.repeats)', "print_time(chip, 2)")
    assert re.search(r"AUTOTUNE_TIME duration_ns=[1-9]\d* timing=host calls_per_sync=1\n", simulate(folder, HOST).log)
