"""Capture, sweep, and the script run through `tuned_matmuls.py`, as a user would."""

import ast
import re
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import autotune
from autotune.devices.toolchain.repairs.health import simulator_fault
from autotune.support.processes import workspace
from cost_models.vocabulary import ChipName
from experiments.scripts_random import SCRIPTS, on_mock

OWN_SCRIPTS = Path(__file__).with_name("scripts")


def capture_and_sweep(cli, script, flags, *arguments):
    for command in (
        ("capture", script, *flags.split(), "--out", "model.json", "--", *arguments),
        ("sweep", "model.json", "--explore", "placement", "--out", "tuned"),
    ):
        result = cli(*command)
        assert result.exit_code == 0, result.output
    assert "Replay on the mock device passed" in result.stdout
    return autotune.read_sweep("tuned")


@pytest.mark.parametrize(
    ("name", "board", "arguments", "calls", "printed"),
    [
        ("llama_decoder", "p150", "--dim 1024 --layers 1", 15, "decode torch.Size([1, 1, 32, 1024])"),
        ("vit_encoder", "n150", "--dim 384 --layers 2 --images 2", 14, "classes [0, 0]"),
        ("tensor_parallel_mlp", "n300", "--dim 1024", 6, "output torch.Size([1, 32, 1024])"),
    ],
)
def test_an_example_is_tuned_without_a_miss(toolchain, cli, name, board, arguments, calls, printed):
    sweep = capture_and_sweep(cli, SCRIPTS / f"{name}.py", f"--board {board}", *arguments.split())
    assert (sweep.replay.hits, sweep.replay.misses, sweep.replay.rounds) == (calls, 0, 1)
    assert sweep.totals["speedup"].item() > 1
    untraced = ["--no-trace", "--steps", "1"] * (name == "llama_decoder")  # only capture and the replay stub traces
    output = on_mock(Path("model.json"), Path("tuned"), *untraced)
    assert printed in output and f"tuned_matmuls: {calls} hits, 0 misses" in output


def test_a_script_of_many_styles_sees_the_same_tensors_tuned(toolchain, cli):
    names = "spellings", "resident", "presharded", "configured", "dram_sharded", "chain", "in_place"
    sweep = capture_and_sweep(cli, OWN_SCRIPTS / "styles.py", "--board n150", *names)
    assert (sweep.replay.misses, sweep.replay.rounds) == (1, 1)  # the call that is given its output tensor
    assert sweep.layers["hands_on"].sum() > 0
    before, after = (re.findall("RESULT.*", on_mock(Path("model.json"), tuned)) for tuned in (None, Path("tuned")))
    assert before == after and len(before) > 2 * len(names)


def test_a_tiny_model_gives_the_same_values_tuned_on_the_simulator(toolchain, cli):
    script = OWN_SCRIPTS / "tiny_model.py"
    sweep = capture_and_sweep(cli, script, "--device-grid 4x2")
    assert sweep.layers["hands_on"].sum() > 0

    with workspace() as space:
        environment = toolchain.ttnn_simulator_environment(ChipName.WORMHOLE, space.folder)
        environment["TT_METAL_CORE_GRID_OVERRIDE_TODEPRECATE"] = "3,1"  # ttnn's add would wake every simulated core
        run = partial(space.run, environment=environment, timeout_s=900)
        outputs = [
            run(
                [toolchain.script_python, *module, script], abandon_if=lambda: bool(simulator_fault(space.folder))
            ).output
            for module in ([], [Path("tuned/tuned_matmuls.py").absolute()])
        ]
    assert "tuned_matmuls: 3 hits, 0 misses" in outputs[1], outputs
    untuned, tuned = (ast.literal_eval(re.search("VALUES (.*)", output)[1]) for output in outputs)

    def error(values, reference):
        return np.linalg.norm(np.subtract(values, reference)) / np.linalg.norm(reference)

    rounding = error(untuned["ttnn"], untuned["torch"])
    assert rounding < 0.05
    assert error(tuned["ttnn"], untuned["ttnn"]) < rounding and error(tuned["ttnn"], tuned["torch"]) < 1.5 * rounding
