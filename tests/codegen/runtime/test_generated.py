"""Generated kernels inside tuned_matmuls.py."""

import json
from dataclasses import replace

import polars as pl

from autotune.api.sweep import sweep
from autotune.search.settings import SearchSettings
from autotune.support.processes import workspace
from codegen.bundle import standalone_launcher
from codegen.ttnn_calls.lookup_module import lookup_module
from cost_models.problem.hardware import BOARDS
from cost_models.vocabulary import ChipName
from tests.codegen.runtime.running import entry, run_beside

SWEPT = """
import os, ttnn, tuned_matmuls
device = ttnn.open_device(device_id=0)

def tensor(*shape):
    return ttnn.allocate_tensor_on_device(ttnn.Shape(shape), ttnn.bfloat16, ttnn.TILE_LAYOUT, device)

tensor(32, 16384) @ tensor(16384, 128)
tensor(1024, 1024) @ tensor(1024, 1024)
hit = [tuned_matmuls.ENTRIES[place] for place in tuned_matmuls.report()["hits"]]
print("HIT", [(entry.names[0], bool(entry.kernel)) for entry in hit])
os.environ["TT_MM_THROTTLE_PERF"] = "5"
tensor(32, 16384) @ tensor(16384, 128)
hit = [tuned_matmuls.ENTRIES[place] for place in tuned_matmuls.report()["hits"]][len(hit):]
print("THROTTLED", [(entry.names[0], bool(entry.kernel)) for entry in hit])
launcher = {}
exec(next(entry.kernel for entry in tuned_matmuls.ENTRIES if entry.kernel), launcher)
print("DEFINES", {each for kernel in launcher["BuiltProgram"](device).program.kernels for each in kernel.defines})
"""
SIMULATED = """
import json, numpy as np, ttnn, tuned_matmuls
device, random = ttnn.open_device(device_id=0), np.random.default_rng(0)
numerics = ttnn.WormholeComputeKernelConfig(
    math_fidelity=ttnn.MathFidelity.HiFi2, math_approx_mode=False, packer_l1_acc=True)

def upload(values):
    return ttnn.Tensor(values, data_type=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT).to(device, ttnn.DRAM_MEMORY_CONFIG)

wrong, kept = [], []
for rows in ((64,), (2, 8)):  # the second call has other addresses, and the same tiles
    a, b, bias = (random.integers(-1, 2, shape).astype(np.float32) for shape in ((*rows, 100), (100, 32), (1, 32)))
    kept.append([upload(values) for values in (a, b, bias)])
    out = ttnn.linear(*kept[-1][:2], bias=kept[-1][2], activation="relu", compute_kernel_config=numerics)
    kept.append(out)
    got = ttnn.to_dtype(out.cpu(), ttnn.float32).to(ttnn.ROW_MAJOR_LAYOUT).to_numpy()
    wrong.append([got.shape, int((got != np.maximum(a @ b + bias, 0)).sum())])
print("WRONG", json.dumps(wrong))
ttnn.close_device(device)
"""


def test_a_sweep_enters_a_generated_kernel_only_where_it_wins_clearly(toolchain, tmp_path):
    layers = pl.DataFrame({"name": ["skinny", "square"], "m": [32, 1024], "k": [16384, 1024], "n": [128, 1024]})
    result = sweep(layers, out=tmp_path, search=SearchSettings(target="metalium", budget=100))
    files = {"tuned_matmuls.py": result.lookup_module.read_text(), "model.py": SWEPT}
    output = run_beside(toolchain, files, "tuned_matmuls.py", "model.py").output
    assert "HIT [('skinny', True)" in output and "('square', True)" not in output, output
    assert "0 misses" in output and "nanobind" not in output, output
    assert "THROTTLED [('skinny', False)]" in output, output
    assert "DEFINES {('MM_THROTTLE', '5')}" in output, output


def test_a_routed_kernel_computes_the_right_values_for_each_new_tensor(toolchain):
    plan = {"family": "custom", "k_splits": 2, "grid_x": 2, "grid_y": 1}
    board = BOARDS["galaxy"]  # whose grid the simulator has
    split = entry("split", 64, 100, 32, plan, board, bias=True, activation="relu")
    split = replace(split, program=standalone_launcher(split.case))
    with workspace() as space:
        (space.folder / "tuned_matmuls.py").write_text(lookup_module([split], stamp={}))
        (space.folder / "model.py").write_text(SIMULATED)
        environment = toolchain.ttnn_simulator_environment(ChipName.WORMHOLE, space.folder)
        command = [toolchain.ttnn_python, "tuned_matmuls.py", "model.py"]
        output = space.run(command, environment=environment, timeout_s=900).output
    assert "tuned_matmuls: 2 hits, 0 misses" in output, output[-2000:]
    assert json.loads(output.partition("WRONG ")[2].splitlines()[0]) == [[[64, 32], 0], [[2, 8, 32], 0]]
