"""ttnn's own kernels on the simulator: what we call a hazard does go wrong, and its safe neighbours do not.

The slow cases, hangs among them, run only with FUZZ_ROUNDS set.
"""

import json
import os

import pytest

from autotune.support.processes import Ending, workspace
from cost_models.legality.verdict import usable
from cost_models.problem.hardware import BOARDS
from cost_models.problem.releases import NEWEST
from harness.mock_ttnn import mock_call
from tests.hazardous_plans import (
    BANKS,
    BATCHED,
    BLOCK,
    BY_COLUMNS,
    DRAM,
    HAZARDS,
    HEIGHT,
    ONE_A,
    WIDTH,
    Example,
    case_for,
)

BOARD = BOARDS["galaxy"].with_overrides(ttnn_version=NEWEST)  # the simulated Wormhole has this grid
THOROUGH = "FUZZ_ROUNDS" in os.environ
BIAS, COLUMNS = {"bias": True}, {"a_shard_orientation": "col_major"}
RAGGED = {"a_shard_cores": 3, "a_shard_grid": "2x2"}
SAFE = [
    Example("", "right", *row)
    for row in (
        ("mcast_2d", (1, 2, 13), (DRAM, BANKS, DRAM), (2, 1, 1, 1, 7), BIAS | {"k": 40}),
        ("minimal", (3, 3, 2), (DRAM, DRAM, DRAM), (2, 2, 2, 1, 1, 1, 1), BIAS | {"m": 70, "n": 40}),
        ("mcast_2d", (4, 3, 3), (BLOCK, DRAM, BLOCK), (3, 2, 1, 2, 1, 1, 1), {"a_shard_grid": "2x2"}),
        ("dram_sharded", (1, 2, 13), (WIDTH, BANKS, WIDTH), (1, 1, 2), {"a_shard_cores": 2, **BIAS}),
        ("mcast_2d", (4, 2, 2), (HEIGHT, DRAM, DRAM), (1, 2, 2, 2, 2, 2, 1), {}),
        ("mcast_2d", (1, 2, 2), (DRAM, WIDTH, DRAM), (2, 1, 1, 1, 1), BIAS),
        ("mcast_2d", (2, 1, 13), (DRAM, BANKS, DRAM), (2, 1, 1, 2, 7, 1, 7), {"batch": 2}, False),
        ("mcast_1d_in0", (2, 2, 3), (WIDTH, WIDTH, WIDTH), (2, 1, 1, 2, 2), BIAS),
        ("mcast_1d_in1", (3, 2, 2), (HEIGHT, DRAM, DRAM), (2, 1, 1, 2, 2, 1, 1), {}),
        ("reuse", (1, 6, 5), (DRAM, HEIGHT, DRAM), (4, 1, 2, 1, 5), BATCHED),
        ("mcast_1d_in1", (3, 1, 1), (HEIGHT, DRAM, HEIGHT), (2, 3), {"a_shard_cores": 5, "a_shard_grid": "2x3"}),
        ("mcast_1d_in0", (1, 2, 2), (WIDTH, DRAM, DRAM), (2, 2, 1, 1, 1), {"a_shard_grid": "2x2"}),
        ("mcast_2d", (2, 2, 2), (BLOCK, DRAM, BLOCK), (3, 3, 1, 1, 1), {"a_shard_grid": "3x3"}),
        ("mcast_1d_in1", (2, 2, 2), (DRAM, DRAM, DRAM), (2, 1, 1, 1, 2), ONE_A),
        ("mcast_1d_in1", (2, 2, 2), (DRAM, DRAM, DRAM), (1, 1, 1, 2, 2, 1, 2), ONE_A),
        ("mcast_1d_in0", (2, 2, 4), (DRAM, DRAM, WIDTH), (2, 1, 1, 2, 2, 1, 1), {}),
        ("reuse", (1, 1, 1), (HEIGHT, DRAM, DRAM), (2, 2), RAGGED | {"batch": 3, "b_batched": True}),
        ("reuse", (1, 1, 1), (HEIGHT, DRAM, DRAM), (2, 2), RAGGED | COLUMNS | {"batch": 3, "b_batched": True}),
        ("reuse", (1, 1, 1), (HEIGHT, DRAM, DRAM), (2, 3), BY_COLUMNS | BATCHED),
        ("reuse", (1, 1, 1), (HEIGHT, DRAM, HEIGHT), (2, 2), {"a_shard_grid": "2x2"} | COLUMNS | BATCHED),
        ("minimal", (2, 2, 5), (BLOCK, BANKS, DRAM), (2, 2, 1, 1, 1, 2, 2), {"a_shard_grid": "2x2"}),
        ("minimal", (2, 3, 2), (DRAM, HEIGHT, DRAM), (2, 2, 1, 1, 1, 1, 1), {"b_shard_cores": 3}),
        ("dram_sharded", (1, 2, 2), (WIDTH, BANKS, WIDTH), (1, 1, 1), {"a_shard_cores": 2, "k": 40}),
        ("mcast_1d_in0", (1, 2, 2), (WIDTH, DRAM, DRAM), (2, 1, 1, 1, 1), {"a_shard_cores": 2, "k": 40}),
        ("reuse", (1, 2, 1), (DRAM, DRAM, DRAM), (2, 2), BATCHED | {"k": 40}),
        ("dram_sharded", (1, 3, 2), (WIDTH, BANKS, WIDTH), (1, 1, 1), RAGGED),
    )
]

SCRIPT = """
import json, numpy as np, ttnn

device = ttnn.open_device(device_id=0)
random = np.random.default_rng(0)
for case in json.loads(CASES):
    values, scope = {}, {"ttnn": ttnn, "device": device}
    for name, (shape, _, memory_config) in case["tensors"].items():
        # The padding of each tile is not zero, as an earlier op may have left it
        value = random.integers(-1, 2, [*shape[:2], *(-(-side // 32) * 32 for side in shape[2:])])
        values[name] = value[..., : shape[2], : shape[3]]
        rows = ttnn.Tensor(value.astype(float).ravel().tolist(), value.shape, ttnn.bfloat16, ttnn.ROW_MAJOR_LAYOUT)
        padded = ttnn.to_layout(rows, ttnn.TILE_LAYOUT).to(device, eval(memory_config))
        scope[name] = ttnn.reshape(padded, ttnn.Shape(shape), padded.shape)
    exec(case["source"], scope)
    a = values["a"].swapaxes(-1, -2) if "transpose_a=True" in case["source"] else values["a"]
    expected = (a @ values["b"] + values.get("bias", 0)).clip(0 if "RELU" in case["source"] else -np.inf)
    print("EFFECT", "right" if np.array_equal(scope["out"].cpu().to_list(), expected) else "wrong", flush=True)
    scope.clear()
ttnn.close_device(device)
"""


def effects(toolchain, examples):
    """What happens to each example, up to the first that stops the run."""
    cases = [mock_call(case_for(each, BOARD)) for each in examples]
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


def test_safe_plans_compute_the_product(toolchain):
    examples = SAFE if THOROUGH else SAFE[:3]
    assert all(usable(case_for(each, BOARD)) for each in examples)
    assert effects(toolchain, examples) == ["right"] * len(examples)


SIMULATED = [each for each in HAZARDS if not case_for(each, BOARD).second_ops]  # those ops do not compile for it
ENDING = [each for each in SIMULATED if each.effect == "wrong" or (THOROUGH and each.effect == "right")]
STOPPING = [[each] for each in HAZARDS if each.effect in ("hangs", "does not compile") and THOROUGH]


@pytest.mark.parametrize("examples", [ENDING, *STOPPING], ids=lambda examples: examples[0].family)
def test_hazards_have_the_effect_that_we_say(toolchain, examples):
    assert effects(toolchain, examples) == [each.effect for each in examples]
