"""`python tuned_matmuls.py SCRIPT`, and what the module does on each release."""

import re
from dataclasses import replace

import pytest

from autotune.api.sweep import sweep
from codegen.ttnn_calls.lookup_module import lookup_module
from cost_models.problem.hardware import BOARDS
from cost_models.problem.releases import NEWEST
from tests.codegen.runtime.running import N150, entry, given, run_beside

PRELUDE = """
import sys, ttnn
device = ttnn.open_device(device_id=0)

def tensor(*shape, dtype=ttnn.bfloat16, memory=ttnn.DRAM_MEMORY_CONFIG):
    return ttnn.allocate_tensor_on_device(ttnn.Shape(shape), dtype, ttnn.TILE_LAYOUT, device, memory)
"""
SCRIPT = """
from sibling import REPEATS
print("ARGUMENTS", __name__, sys.argv)
shards = ttnn.create_sharded_memory_config((256, 128), ttnn.CoreGrid(x=4, y=1), ttnn.ShardStrategy.HEIGHT)
for _ in range(REPEATS):
    tensor(64, 64) @ tensor(64, 128)
    a, b = tensor(2, 50, 96), tensor(70, 96, dtype=ttnn.bfloat8_b)
    ttnn.linear(a, b, bias=tensor(1, 70), transpose_b=True, activation="silu")
ttnn.matmul(tensor(256, 128, memory=shards), tensor(128, 64), memory_config=ttnn.L1_HEIGHT_SHARDED_MEMORY_CONFIG)
ttnn.matmul(tensor(3, 32, 64), tensor(3, 64, 32), dtype=ttnn.float32)
ttnn.close_device(device)
sys.exit(7)
"""


def module_of(*entries):
    return {"tuned_matmuls.py": lookup_module(entries, stamp={})}


def test_a_script_runs_unedited_and_its_misses_become_the_next_sweeps_hits(toolchain, tmp_path):
    files = {"my model/=run.py": PRELUDE + SCRIPT, "my model/sibling.py": "REPEATS = 3"}
    arguments = ["my model/=run.py", "--save-misses", "two words", "-h"]
    table = tmp_path / "misses.csv"
    first = module_of(entry("plain", 64, 64, 128))
    finished = run_beside(toolchain, files | first, "tuned_matmuls.py", "--save-misses", table, *arguments)
    assert finished.exit_code == 7, finished.last_lines()
    assert f"ARGUMENTS __main__ {arguments}" in finished.output
    report = finished.output[finished.output.index("tuned_matmuls: 3 hits, 5 misses\n") :].splitlines()
    assert re.fullmatch(r"  3 x run\.py:\d+ 50x96x70 \(batch 2\): it was not tuned", report[1])

    notes = []
    result = sweep(table, out=tmp_path / "next", notify=notes.append)
    assert result.layers["count"].to_list() == [3, 1, 1]
    assert not [note for note in (*notes, *result.notes) if "column" in note]
    second = {"tuned_matmuls.py": result.lookup_module.read_text()}
    output = run_beside(toolchain, files | second, "tuned_matmuls.py", *arguments).output
    assert re.findall(r"^  (\d+) x run.py:\d+ (\S+):", output, re.MULTILINE) == [("3", "64x64x128")]
    assert re.search(r"tuned_matmuls: [1-5] hits, 3 misses", output)


def test_a_module_that_imports_the_look_ups_and_then_fails_is_reported_too(toolchain):
    script = PRELUDE + "import tuned_matmuls\ntuned_matmuls.install()\ntensor(64, 64) @ tensor(64, 128)\n1 / 0"
    files = module_of(entry("plain", 64, 64, 128)) | {"model.py": script}
    finished = run_beside(toolchain, files, "tuned_matmuls.py", "-m", "model")
    assert finished.exit_code == 1 and "ZeroDivisionError" in finished.output
    assert re.findall("tuned_matmuls: .*", finished.output) == ["tuned_matmuls: 1 hits, 0 misses"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--save-misses"], "usage:"),
        (["absent.py"], "there is no script absent.py"),
        (["--save-misses", "absent/misses.csv", "tuned_matmuls.py"], "name a file in a folder that exists"),
        (["--save-misses", "model.py", "params.json"], "model.py is not a table of misses"),
        (["--save-misses=layers.csv", "model.py"], "layers.csv is not a table of misses"),
    ],
)
def test_a_wrong_command_is_explained(toolchain, arguments, message):
    files = {"model.py": "import ttnn", "params.json": "{}", "layers.csv": "name,count,m,k,n\nup,1,32,32,32\n"}
    finished = run_beside(toolchain, module_of() | files, "tuned_matmuls.py", *arguments)
    assert finished.exit_code == 2 and message in finished.output and "Traceback" not in finished.output


SERVER = """
import multiprocessing, os, signal, subprocess, sys

def engine(is_killed):
    import ttnn
    {imports}
    device = ttnn.open_device(device_id=0)
    a, b = (ttnn.allocate_tensor_on_device(ttnn.Shape(shape), ttnn.bfloat16, ttnn.TILE_LAYOUT, device)
            for shape in ((64, 64), (64, 128)))
    for _ in range(3):
        {matmul}(a, b)
    {matmul}(a, a)
    if is_killed:
        os.kill(os.getpid(), signal.SIGKILL)

if __name__ == "__main__":
    {imports}
    for method in {methods}:
        process = multiprocessing.get_context(method).Process(target=engine, args=(method == "spawn",))
        process.start()
        process.join()
    subprocess.run([sys.executable, "-c", "import sys; print('LIGHT', 'ttnn' not in sys.modules)"])
"""


def test_the_calls_of_child_processes_are_routed_and_counted_even_if_they_are_killed(toolchain):
    unedited = SERVER.format(imports="", matmul="ttnn.matmul", methods=("fork", "spawn"))
    patched = SERVER.format(imports="import tuned_matmuls", matmul="tuned_matmuls.matmul", methods=("spawn",))
    files = module_of(entry("plain", 64, 64, 128)) | {"unedited.py": unedited, "patched.py": patched}
    for arguments, children in ((["tuned_matmuls.py", "unedited.py"], 2), (["patched.py"], 1)):
        output = run_beside(toolchain, files, *arguments).output
        assert re.findall("tuned_matmuls: .*", output) == [f"tuned_matmuls: {3 * children} hits, {children} misses"]
        assert "LIGHT True" in output and "Traceback" not in output


ON_A_RELEASE = """
import importlib.metadata, runpy, types
for release in ("0.60.1", "0.77.0", "0.81.0rc2", "0.90.0"):
    importlib.metadata.distributions = lambda name: [types.SimpleNamespace(version=release)]
    tuned = runpy.run_path("tuned_matmuls.py")
    print("FOUND", release, len(tuned["entries"]("banks", device)), tuned["weight"](b := tensor(1024, 768), "w") is b)
"""


def test_an_entry_that_is_unsafe_on_the_running_release_is_a_miss_with_its_reason(toolchain):
    sharded = {"a_memory": "l1_width_sharded", "b_memory": "dram_width_sharded", "out_memory": "l1_width_sharded"}
    plan = {"family": "dram_sharded", "in0_block_w": 8}  # a K block wider than A's shards
    wide = entry("banks", 32, 1024, 768, plan, replace(N150, ttnn_version=NEWEST), a_shard_grid="8x1", **sharded)
    wide = replace(given(wide, b_memory="dram_interleaved"), weight_names=("w",))
    output = run_beside(toolchain, module_of(wide) | {"model.py": PRELUDE + ON_A_RELEASE}, "model.py").output
    assert re.findall(r"FOUND \S+ (\d \w+)", output) == ["0 True", "0 True", "1 False", "1 False"], output
    assert re.search(r"tuned_matmuls: 'banks' is a miss: unsafe on ttnn 0\.77\.0: .*in0_block_w", output)


def test_the_module_imports_where_ttnn_lacks_what_an_entry_needs(toolchain):
    script = "del ttnn.MatmulMultiCoreReuseMultiCastProgramConfig\nimport tuned_matmuls\ntuned_matmuls.install()\n"
    script += "print('SHAPE', (tensor(64, 64) @ tensor(64, 128)).shape)\n"
    script += "print('FOUND', tuned_matmuls.for_layer('plain', device))"
    files = module_of(entry("plain", 64, 64, 128)) | {"model.py": PRELUDE + script}
    output = run_beside(toolchain, files, "model.py").output
    assert "SHAPE Shape([64, 128])" in output and "FOUND None" in output, output
    assert re.search(
        r"0 hits, 1 misses\n.*NOTHING WAS TUNED.*\n.*no attribute 'MatmulMultiCoreReuseMultiCastProgramConfig'", output
    )


def test_a_miss_on_another_board_names_both(toolchain):
    files = module_of(entry("plain", 64, 64, 128)) | {"model.py": PRELUDE + "tensor(64, 64) @ tensor(64, 128)"}
    output = run_beside(toolchain, files, "tuned_matmuls.py", "model.py", board=BOARDS["p150"]).output
    assert "another board: WORMHOLE_B0, 8x8 cores, 12 banks, and this is BLACKHOLE, 11x10 cores, 8 banks" in output


def test_warnings_and_awkward_names_reach_the_report_as_text(toolchain):
    name = '\'"\\\n""" + exit() # \u2028\u00e9\x1b[2J'
    busy = entry(name, 256, 512, 512)
    files = module_of(busy) | {"model.py": PRELUDE + "tensor(256, 512) @ tensor(512, 512)"}
    output = run_beside(toolchain, files, "tuned_matmuls.py", "model.py").output
    assert f"tuned_matmuls: 1 hits, 0 misses\n  warning for {name!a}: di_dt: " in output


MESH = """
import torch, ttnn, tuned_matmuls
mesh = ttnn.open_mesh_device(ttnn.MeshShape(1, 2))

def tensor(values, mapper):
    return ttnn.from_torch(values, dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT, device=mesh, mesh_mapper=mapper)

x = tensor(torch.ones(64, 256), ttnn.ReplicateTensorToMesh(mesh))
w = tuned_matmuls.weight(tensor(torch.ones(256, 1024), ttnn.ShardTensorToMesh(mesh, dim=1)), "w")
whole = lambda each: tuple(ttnn.to_torch(each, mesh_composer=ttnn.ConcatMeshToTensor(mesh, dim=1)).shape)
print("SHAPES", whole(x @ w), len(ttnn.get_device_tensors(x @ w)), end=" ")
print(whole(w), w.dtype.name)
ttnn.close_mesh_device(mesh)
"""


def test_each_chip_of_a_mesh_converts_its_own_part_of_a_weight(toolchain):
    tuned = entry("half", 64, 256, 512, b_dtype="bfp8", out_memory="l1_interleaved")
    tuned = replace(given(tuned, b_dtype="bf16", out_memory="dram_interleaved"), weight_names=("w",))
    files = module_of(tuned) | {"model.py": MESH}
    output = run_beside(
        toolchain, files, "tuned_matmuls.py", "model.py", chips=2, python=toolchain.script_python
    ).output
    assert "SHAPES (64, 1024) 2 (256, 1024) BFLOAT8_B" in output and "2 hits, 0 misses" in output, output
