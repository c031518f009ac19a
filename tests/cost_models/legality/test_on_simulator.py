"""ttnn's own kernels on the simulator: what we call a hazard does go wrong, and its safe neighbours do not.

The slow cases, hangs among them, run only with FUZZ_ROUNDS set.
"""

import os

import pytest

from cost_models.legality.verdict import usable
from cost_models.problem.hardware import BOARDS
from cost_models.problem.releases import NEWEST
from harness.simulated import effects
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


def effects_of(toolchain, examples):
    guarded = ["DRAM"] if any(each.effect == "overwrites" for each in examples) else []
    found = effects(toolchain, [case_for(each, BOARD) for each in examples], guarded=guarded)
    return ["does not compile" if "Failed to generate binaries" in each else each for each in found]


def test_safe_plans_compute_the_product(toolchain):
    examples = SAFE if THOROUGH else SAFE[:3]
    assert all(usable(case_for(each, BOARD)) for each in examples)
    assert effects_of(toolchain, examples) == ["right"] * len(examples)


SIMULATED = [each for each in HAZARDS if not case_for(each, BOARD).second_ops]  # those ops do not compile for it
ENDING = [each for each in SIMULATED if each.effect == "wrong" or (THOROUGH and each.effect == "right")]
OVERWRITING = [each for each in HAZARDS if each.effect == "overwrites"]
STOPPING = [[each] for each in HAZARDS if each.effect in ("hangs", "does not compile") and THOROUGH]


@pytest.mark.parametrize("examples", [ENDING, OVERWRITING, *STOPPING], ids=lambda examples: examples[0].family)
def test_hazards_have_the_effect_that_we_say(toolchain, examples):
    assert effects_of(toolchain, examples) == [each.effect for each in examples]
