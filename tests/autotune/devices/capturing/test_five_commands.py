"""Capture, sweep, the script run through `tuned_matmuls.py`, the patch, and check, as a user would."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import autotune
from harness.scripts import SCRIPTS, on_mock

pytestmark = pytest.mark.slow
OWN_SCRIPTS = Path(__file__).with_name("scripts")


def capture_and_sweep(cli, script, flags, *arguments):
    shutil.copy(script, "model.py")
    for command in (
        ("capture", "model.py", *flags.split(), "--out", "model.json", "--", *arguments),
        ("sweep", "model.json", "--explore", "placement", "--out", "tuned"),
    ):
        result = cli(*command)
        assert result.exit_code == 0, result.output
    sweep = autotune.read_sweep("tuned")
    assert (sweep.replay.status, sweep.replay.rounds) == ("passed", 1)
    return sweep


def patch_and_check(cli, *words):
    subprocess.run(["git", "apply", "tuned/changes.patch"], check=True)
    shutil.copy("tuned/tuned_matmuls.py", ".")
    result = cli("check", "tuned", "model.py", "--json", *words)
    checked = json.loads(result.stdout)
    assert (result.exit_code, checked["is_patched"], checked["misses"]) == (0, True, 0), checked
    return checked


@pytest.mark.parametrize(
    ("name", "board", "arguments", "calls", "printed"),
    [
        ("llama_decoder", "p150", "--dim 1024 --layers 1", 15, "decode torch.Size([1, 1, 32, 1024])"),
        ("vit_encoder", "n150", "--dim 384 --layers 2 --images 2", 14, "classes [0, 0]"),
        ("tensor_parallel_mlp", "n300", "--dim 1024", 6, "output torch.Size([1, 32, 1024])"),
    ],
)
def test_an_example_goes_through_all_five(toolchain, cli, name, board, arguments, calls, printed):
    sweep = capture_and_sweep(cli, SCRIPTS / f"{name}.py", f"--board {board}", *arguments.split())
    assert sweep.totals["speedup"].max() > 1
    untraced = ["--no-trace", "--steps", "1"] if name == "llama_decoder" else []  # the bare mock has no traces
    output = on_mock(Path("model.json"), Path("tuned"), *untraced)
    assert printed in output and re.search(r"tuned_matmuls: [1-9]\d* hits, 0 misses", output)
    checked = patch_and_check(cli, "--", *arguments.split())
    assert checked["hits"] > 0 and checked["hits"] + checked["kept"] >= calls and checked["notes"] == []


def test_a_script_of_many_styles_sees_the_same_tensors_tuned(toolchain, cli):
    names = "spellings", "resident", "presharded", "configured", "dram_sharded", "chain", "in_place"
    sweep = capture_and_sweep(cli, OWN_SCRIPTS / "styles.py", "--board n150", *names)
    assert sweep.replay.hits > len(names)
    before, after = (re.findall("RESULT.*", on_mock(Path("model.json"), tuned)) for tuned in (None, Path("tuned")))
    assert before == after and len(before) > 2 * len(names)


def test_a_tiny_patched_model_gives_its_own_values_on_the_simulator(toolchain, cli):
    capture_and_sweep(cli, OWN_SCRIPTS / "tiny_model.py", "--device-grid 4x2")
    checked = patch_and_check(cli, "--device", "simulator")
    assert len(checked["comparisons"]) == checked["hits"] > 0
    assert any(0 < each["difference"] <= each["tolerance"] < 0.05 for each in checked["comparisons"]), checked
