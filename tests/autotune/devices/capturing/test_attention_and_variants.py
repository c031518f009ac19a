"""A script with attention and the variants of matmul, from its capture to its patch."""

import subprocess
from pathlib import Path

import polars as pl
import pytest

import autotune
from autotune.search.settings import SearchSettings

BODY = """
def indices(*shape, dtype=ttnn.int32):
    return ttnn.empty(shape, dtype, ttnn.ROW_MAJOR_LAYOUT, device, ttnn.DRAM_MEMORY_CONFIG)
q, cache = tensor(1, 8, 1024, 64), tensor(64, 2, 64, 64)
own = ttnn.SDPAProgramConfig(
    compute_with_storage_grid_size=(8, 8), q_chunk_size=32, k_chunk_size=128, exp_approx_mode=False)
plain = ttnn.transformer.scaled_dot_product_attention(q, q, q, is_causal=False)
for start in (0, 1024, 1152):
    chunked = ttnn.transformer.chunked_scaled_dot_product_attention(
        q, cache, cache, indices(1, 64), start, program_config=own)
thin = ttnn.MatmulMultiCoreReuseMultiCast1DProgramConfig(
    compute_with_storage_grid_size=(8, 4), in0_block_w=1, out_subblock_h=1, out_subblock_w=1,
    per_core_M=1, per_core_N=1, fuse_batch=False, mcast_in0=True)
mask = indices(1, 1, 1, 32, dtype=ttnn.bfloat16)
experts = ttnn.sparse_matmul(
    tensor(1, 1, 32, 1024), tensor(1, 32, 1024, 1024), sparsity=mask, nnz=4, program_config=thin)
tiny = ttnn.MinimalMatmulConfig(M_block_size=1, K_block_size=1, N_block_size=1, subblock_h=1, subblock_w=1,
    compute_with_storage_grid_size=(4, 4))
h = tensor(1, 1024, 512)
parts = ttnn.experimental.minimal_matmul_split(h, tensor(512, 1536), chunks=3, config=tiny)
gated = ttnn.experimental.dit_minimal_matmul_addcmul_fused(
    parts[2], tensor(512, 512), 1.0, h, tensor(1, 512), config=tiny)
"""
OPS = (
    "scaled_dot_product_attention",
    "chunked_scaled_dot_product_attention",
    "sparse_matmul",
    "minimal_matmul_split",
    "dit_minimal_matmul_addcmul_fused",
)


@pytest.mark.slow
def test_each_op_is_tuned_patched_and_hit(captured, cli, toolchain):
    captured(BODY)
    sweep = autotune.sweep("model.json", out="tuned", search=SearchSettings(budget=30))
    assert (sweep.replay.hits, sweep.replay.misses) == (7, 0)
    assert sweep.best["active_experts"].drop_nulls().to_list() == [4]
    assert sweep.best["start_step"].drop_nulls().to_list() == [128]

    subprocess.run(["git", "apply", "tuned/changes.patch"], check=True)
    patched = Path("model.py").read_text()
    assert all(f"tuned_matmuls.{op}(" in patched for op in OPS)
    checked = cli("check", "tuned", "model.py", "--python", toolchain.ttnn_python)
    assert checked.exit_code == 0 and "7 hits, 0 misses" in checked.stdout, checked.output


@pytest.mark.slow
def test_the_saved_misses_of_each_op_are_hits_once_they_are_swept(script, toolchain, run_on_mock):
    def run_through(folder):
        module = Path(folder).absolute()
        start = f"import sys; sys.path.insert(0, '{module}'); import tuned_matmuls; tuned_matmuls.install()\n"
        end = f"tuned_matmuls.save_misses('{module / 'misses.csv'}'); print(len(tuned_matmuls.report()['hits']), 'hit')"
        return run_on_mock("n150", start + Path(script(BODY)).read_text() + end)

    search = SearchSettings(budget=30)
    autotune.sweep(pl.DataFrame({"m": [32], "k": [32], "n": [32]}), out="first", search=search)
    assert "0 hit" in run_through("first")
    assert autotune.sweep("first/misses.csv", out="second", search=search).best.height == len(OPS)
    run_through("second")
    assert pl.read_csv("second/misses.csv").is_empty()
