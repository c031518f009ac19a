"""ttnn's own kernels on the simulator: what we call a hazard does go wrong, and its safe neighbours do not.

The slow cases, hangs among them, run only with FUZZ_ROUNDS set.
"""

import json
import os

import pytest

from autotune.support.processes import Ending, workspace
from cost_models.families import case_of
from cost_models.legality.verdict import judge
from cost_models.problem.hardware import BOARDS
from tests.hazardous_plans import BANKS, BATCHED, BLOCK, DRAM, HAZARDS, HEIGHT, WIDTH, Example, plan_of
from tests.mock_ttnn import mock_case

BOARD = BOARDS["galaxy"]  # the simulated Wormhole has this grid
THOROUGH = "FUZZ_ROUNDS" in os.environ
BIAS = {"bias": True}
SAFE = [
    Example("", "right", *row)
    for row in (
        ("mcast_2d", (1, 2, 13), (DRAM, BANKS, DRAM), (2, 1, 1, 1, 7), BIAS),
        ("mcast_2d", (4, 3, 3), (BLOCK, DRAM, BLOCK), (3, 2, 1, 2, 1, 1, 1), {"a_shard_grid": "2x2"}),
        ("dram_sharded", (1, 2, 13), (WIDTH, BANKS, WIDTH), (1, 1, 2), {"a_shard_cores": 2, **BIAS}),
        ("mcast_2d", (4, 2, 2), (HEIGHT, DRAM, DRAM), (1, 2, 2, 2, 2, 2, 1), {}),
        ("mcast_2d", (1, 2, 2), (DRAM, WIDTH, DRAM), (2, 1, 1, 1, 1), BIAS),
        ("mcast_2d", (2, 1, 13), (DRAM, BANKS, DRAM), (2, 1, 1, 2, 7, 1, 7), {"batch": 2}, False),
        ("mcast_1d_in0", (2, 2, 3), (WIDTH, WIDTH, WIDTH), (2, 1, 1, 2, 2), BIAS),
        ("mcast_1d_in1", (3, 2, 2), (HEIGHT, DRAM, DRAM), (2, 1, 1, 2, 2, 1, 1), {}),
        ("reuse", (1, 6, 5), (DRAM, HEIGHT, DRAM), (4, 1, 2, 1, 5), BATCHED),
    )
]

SCRIPT = """
import json, numpy as np, ttnn

device = ttnn.open_device(device_id=0)
random = np.random.default_rng(0)
for case in json.loads(CASES):
    shapes = {name: case[name + "_shape"] for name in ("a", "b", "bias")}
    values = {name: random.integers(-1, 2, shape) for name, shape in shapes.items() if shape}
    scope = {"ttnn": ttnn}
    for name, value in values.items():
        rows = ttnn.Tensor(value.astype(float).ravel().tolist(), value.shape, ttnn.bfloat16, ttnn.ROW_MAJOR_LAYOUT)
        scope[name] = ttnn.to_layout(rows, ttnn.TILE_LAYOUT).to(device, eval(case[name + "_memory_config"]))
    exec(case["source"], scope)
    expected = values["a"] @ values["b"] + values.get("bias", 0)
    print("EFFECT", "right" if np.array_equal(scope["out"].cpu().to_list(), expected) else "wrong", flush=True)
    scope.clear()
ttnn.close_device(device)
"""


def effects(toolchain, examples):
    """What happens to each example, up to the first that stops the run."""
    cases = [mock_case(workload, BOARD, plan) for workload, plan in (plan_of(each, BOARD) for each in examples)]
    with workspace() as space:
        script, log = space.folder / "script.py", space.folder / "simulator.log"
        script.write_text(f"CASES = {json.dumps(cases)!r}\n{SCRIPT}", encoding="utf-8")
        finished = space.run(
            [toolchain.ttnn_python, script],
            environment=toolchain.ttnn_simulator_environment(BOARD.chip.name, space.folder),
            timeout_s=600,
            abandon_if=lambda: log.exists() and b"Deadlock" in log.read_bytes(),
        )
    found = [line.split()[1] for line in finished.output.splitlines() if line.startswith("EFFECT")]
    if finished.ending is Ending.ABANDONED:
        return [*found, "hangs"]
    if "is not a constant expression" in finished.output:
        return [*found, "does not compile"]
    assert finished.succeeded, finished.output[:4000]
    return found


def test_safe_sharded_plans_compute_the_product(toolchain):
    examples = SAFE if THOROUGH else SAFE[:2]
    for workload, plan in (plan_of(each, BOARD) for each in examples):
        verdict = judge(case_of(workload, BOARD, plan))
        assert not verdict.broken and not verdict.hazards
    assert effects(toolchain, examples) == ["right"] * len(examples)


ENDING = [each for each in HAZARDS if each.effect == "wrong" or (THOROUGH and each.effect == "right")]
STOPPING = [[each] for each in HAZARDS if each.effect in ("hangs", "does not compile") and THOROUGH]


@pytest.mark.parametrize("examples", [ENDING, *STOPPING], ids=lambda examples: examples[0].family)
def test_hazards_have_the_effect_that_we_say(toolchain, examples):
    assert effects(toolchain, examples) == [each.effect for each in examples]
