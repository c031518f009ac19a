"""`autotune check` on scripts that have changed since they were tuned."""

import json
import re
import shutil
from pathlib import Path

import pytest

import autotune
from autotune.devices.capturing import scripts

pytestmark = pytest.mark.slow
MODEL = """\
import ttnn
device = ttnn.open_device(device_id=0)
def tensor(*shape, dtype=ttnn.bfloat16):
    return ttnn.empty(shape, dtype, ttnn.TILE_LAYOUT, device, ttnn.DRAM_MEMORY_CONFIG)
slow = lambda: ttnn.MatmulMultiCoreReuseMultiCastProgramConfig(compute_with_storage_grid_size=(8, 8), in0_block_w=1,
    out_subblock_h=1, out_subblock_w=2, per_core_M=2, per_core_N=4, transpose_mcast=False, fused_activation=None)
up = ttnn.linear(tensor(512, 2048), tensor(2048, 1024), program_config=slow(), queue_id=0)
down = ttnn.linear(tensor(512, 4096), tensor(4096, 1024), program_config=slow())
odd = ttnn.linear(tensor(32, 64), tensor(64, 32), bias=tensor(32, 32))  # such a bias is not modelled
"""


@pytest.fixture(scope="module")
def tuned(toolchain, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tuned")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setattr(scripts, "user_cache_path", lambda _: folder)
        Path("model.py").write_text(MODEL)
        autotune.capture("model.py", out="model.json", python=toolchain.ttnn_python, board="p150")
        autotune.sweep(
            "model.json", out="tuned", replay=False, only="[ud]*", search=autotune.SearchSettings(max_cores=100)
        )
    return folder / "tuned"


@pytest.fixture
def check(toolchain, tuned, cli):
    def run(text, *flags):
        Path("model.py").write_text(text)
        return cli("check", tuned, "model.py", "--python", toolchain.ttnn_python, *flags)

    return run


def troubles(result):
    assert result.exit_code == 1, result.output
    return {each["kind"]: each["message"] for each in json.loads(result.stdout)["troubles"]}


def test_a_call_that_the_sweep_saw_and_could_not_tune_is_no_miss(check):
    result = check(MODEL)
    assert result.exit_code == 0 and "2 hits, 0 misses, 1 call left alone" in result.stdout, result.output


def test_a_changed_call_and_new_matmuls_fail_it_and_it_says_what_to_run(check):
    changed = MODEL.replace("tensor(4096, 1024)", "tensor(4096, 1024, dtype=ttnn.bfloat8_b)")
    new = "tensor(64, 96) @ tensor(96, 64)\nttnn.addmm(tensor(64, 64), tensor(64, 160), tensor(160, 64))\n"
    result = check(changed + new, "--", "--api-key", "secret")
    shown = " ".join(result.stdout.split())
    assert result.exit_code == 1 and "1 hits, 3 misses" in shown
    assert "model.py:8: 'down' was tuned for another format of B" in shown
    assert "model.py:10: it was not tuned" in shown and "model.py:11: the module does not route ttnn.addmm" in shown
    assert "Next: autotune capture model.py" in shown and "secret" not in shown
    assert "Next: autotune sweep model.json --max-cores 100 --only '[ud]*' --out" in shown


def test_a_tuned_call_that_ttnn_now_refuses_fails_it(check):
    crowd = "crowd = ttnn.empty((110, 675_000), ttnn.bfloat16, ttnn.ROW_MAJOR_LAYOUT, device, ttnn.L1_MEMORY_CONFIG)\n"
    found = troubles(check(MODEL.replace("down = ", f"{crowd}down = "), "--json"))
    assert found.keys() == {"refused"} and "down" in found["refused"] and "clash" in found["refused"]


def test_a_patched_script_that_has_lost_an_edit_fails_it_and_a_stale_copy_is_named(check):
    Path("tuned_matmuls.py").write_text("# of an earlier sweep\n")
    result = check("import tuned_matmuls\n" + MODEL.replace("up = ttnn", "up = tuned_matmuls"), "--json")
    assert troubles(result) == {"unpatched": "the call at model.py:9 is tuned, but still goes to ttnn's own op"}
    assert any("tuned_matmuls.py differs from" in note for note in json.loads(result.stdout)["notes"])


@pytest.mark.parametrize(
    ("script", "message"),
    [(MODEL + "1 / 0", "ZeroDivisionError"), ("import ttnn", "ended without a matmul")],
    ids=["fails", "is empty"],
)
def test_a_script_that_checks_nothing_does_not_pass(check, script, message):
    assert message in troubles(check(script, "--json"))["script"]


SMALL = """\
import numpy as np, ttnn
device, random = ttnn.open_device(device_id=0), np.random.default_rng(0)
def tensor(*shape):
    values = random.standard_normal(shape).astype(np.float32)
    return ttnn.Tensor(values, data_type=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT).to(device, ttnn.DRAM_MEMORY_CONFIG)
slow = ttnn.MatmulMultiCoreReuseMultiCastProgramConfig(compute_with_storage_grid_size=(1, 1), in0_block_w=1,
    out_subblock_h=1, out_subblock_w=1, per_core_M=1, per_core_N=1, transpose_mcast=False,
    fused_activation=ttnn.UnaryWithParam(ttnn.UnaryOpType.RELU))
ttnn.linear(tensor(32, 256), tensor(256, 32), program_config=slow)
"""


def test_a_tuned_call_with_other_values_fails_on_the_simulator(toolchain, cli):
    Path("model.py").write_text(SMALL)
    autotune.capture("model.py", out="model.json", python=toolchain.ttnn_python, device_grid="2x1")
    module = autotune.sweep("model.json", out="tuned", replay=False).lookup_module
    module.write_text(module.read_text().replace('if activation != "none":', "if False:"))  # it loses the ReLU
    result = cli("check", "tuned", "model.py", "--device", "simulator", "--python", toolchain.ttnn_python, "--json")
    assert "differs from the model's own call by" in troubles(result)["values"]


def test_a_kernel_that_does_not_compile_is_named_in_a_few_lines_with_the_fix(toolchain, check):
    script = SMALL.replace("ttnn.linear(", 'print("loaded")\nttnn.mul(tensor(32, 32), tensor(32, 32))\nttnn.linear(')
    result = check(script, "--device", "simulator")
    shown = " ".join(result.output.split())
    assert result.exit_code == 1 and len(result.output.splitlines()) < 25
    assert "loaded" in shown and "model.py:10" in shown and "Check a script of the matmuls alone" in shown
    assert re.search(r"the kernel eltwise_binary\w+ does not compile \(\S+ error: ", shown)


def test_a_wrong_command_is_refused_before_anything_runs(tuned, cli):
    Path("model.py").touch()
    Path("old").mkdir()
    shutil.copy(tuned / "tuned_matmuls.py", "old")
    for words, message in (
        (("model.py", tuned), "has no tuned_matmuls.py"),
        (("old", "model.py"), "sweep it again"),
        ((tuned, "absent.py"), "there is no script absent.py"),
        ((tuned, "model.py", "--layers", "2"), "own arguments go after --"),
        ((tuned, "model.py", "--device", "card"), "--python"),
        ((tuned, "model.py", "--device", "mock", "--simulator", "libttsim.so"), "drop one of them"),
        ((tuned, "model.py", "--simulator", "libttsim.so"), "there is no simulator"),
        ((tuned, "model.py", "--simulator", "model.py"), "is not a simulator"),
        ((tuned, "model.py", "--board", "n150"), "that sweep is for p150"),
    ):
        result = cli("check", *words)
        assert result.exit_code == 2 and message in " ".join(result.stderr.split()), words
