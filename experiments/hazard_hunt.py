"""Look for hazards: run seeded configs of every family, legal but odd, on a simulator between guard tensors.

usage: python -m experiments.hazard_hunt FILE [--configs 320] [--simulator LIBRARY --chip CHIP]

A config passes if it gives the exact product and changes no other tensor. Configs with a known hazard are not run, so
a finding leaves the hunt once it is a hazard. FILE keeps the results, and the same command resumes. The exit code is
0 only if every config passes. The toolchain's simulator has no block floats, so those are drawn only with --simulator.
"""

import argparse
import json
import sys
from collections import Counter
from contextlib import suppress
from itertools import count, islice
from pathlib import Path
from random import Random

from autotune.devices.toolchain.locations import find_toolchain
from autotune.tables.columns import COLUMNS
from autotune.tables.rows import as_flags, case_cells
from codegen.bundle import why_no_bundle
from cost_models.columns import stored
from cost_models.defaults.completion import completed_case
from cost_models.errors import InputError
from cost_models.legality.verdict import judge
from cost_models.plans.blocking import divisors
from cost_models.problem.hardware import BOARDS
from cost_models.problem.releases import NEWEST
from cost_models.problem.workload import Workload
from cost_models.vocabulary import ChipName, Family, Memory, Sharing
from harness.random_plans import PLACEMENTS
from harness.simulated import RIGHT, effects

DRAM, L1 = Memory.DRAM_INTERLEAVED, Memory.L1_INTERLEAVED
SIMULATED_BOARDS = {
    ChipName.WORMHOLE: BOARDS["galaxy"].with_overrides(ttnn_version=NEWEST),
    ChipName.BLACKHOLE: BOARDS["p150"].with_overrides(device_grid="13x10", ttnn_version=NEWEST),
}
SHARES = {  # of the configs, by how much a family's config leaves free
    Family.MCAST_2D: 4,
    Family.MCAST_1D_IN0: 3,
    Family.MCAST_1D_IN1: 3,
    Family.REUSE: 2,
    Family.MINIMAL: 2,
    Family.DRAM_SHARDED: 2,
    Family.CUSTOM: 3,
    Family.MULTICORE: 1,
}
TURNS = [family for family, share in SHARES.items() for _ in range(share)]
ALL_PLACEMENTS = [each for listed in PLACEMENTS.values() for each in listed]
CONFIGS_AT_ONCE = 40
DRAWS_FOR_A_PLACEMENT = 2000  # so that one with many rules is not crowded out by the easy ones


def odd_workload(random, board, family, placement, formats):
    """Small, and often ragged."""
    sizes = {name: 32 * random.randint(1, 5) - random.choice((0, 0, 7, 24)) for name in "mkn"}
    if family is Family.DRAM_SHARDED:
        sizes |= {"m": random.choice((1, 32)), "n": 32 * random.randint(1, 30)}
    shares = {"bias": 0.25, "transpose_a": 0.1, "transpose_b": 0.1, "packer_l1_acc": 0.5, "b_batched": 0.4}
    grid = random.randint(1, 4), random.randint(1, 3)
    shards = {"a_shard_grid": grid, "a_shard_cores": random.choice((None, random.randint(1, grid[0] * grid[1])))}
    return Workload(
        **sizes,
        **{name: random.random() < share for name, share in shares.items()},
        **{f"{name}_dtype": random.choice(formats) for name in ("a", "b", "out")},
        **dict(zip(("a_memory", "b_memory", "out_memory"), placement, strict=True)),
        **(shards if placement[0].is_sharded else {}),
        batch=random.choice((1, 1, 2, 3)),
        a_batched=random.random() < 0.9,
        activation=random.choice(("none", "none", "none", "relu")),
        a_shard_orientation=random.choice(("row_major", "row_major", "col_major")),
        fidelity="LoFi",
        fp32_acc=board.chip.name is ChipName.BLACKHOLE and random.random() < 0.25,  # a simulated Wormhole stops at it
    )


def odd_plan(random, family, workload):
    """Per-core blocks that may be far larger than the output, on a grid that may have cores to spare."""
    if family is Family.MULTICORE:
        return {}
    plan = {"family": family, "grid_x": random.randint(1, 4), "grid_y": random.randint(1, 4)}
    plan |= {"fuse_batch": random.random() < 0.6, "transpose_mcast": random.random() < 0.3}
    plan["in0_block_w"] = random.randint(1, workload.k_tiles + 1)
    sides = {"mh": workload.batch * workload.m_tiles, "nw": workload.n_tiles}
    for (side, block_side), tiles in sides.items():
        per_core = plan[f"per_core_{side}"] = random.randint(1, tiles + 4)
        block = random.randint(1, 6) if family is Family.MINIMAL else random.choice(divisors(per_core))
        plan[f"out_block_{block_side}"], plan[f"subblock_{block_side}"] = block, random.choice(divisors(block))
    if family is Family.CUSTOM:
        plan |= {f"{name}_sharing": random.choice(list(Sharing)) for name in "ab"}
        plan |= {"buffer_depth": random.randint(1, 3), "k_splits": random.choice((1, 1, 2, 3))}
    return plan


def odd_case(seed, board, formats):
    """The first legal one that the seed gives. Hazards play no part, so a new hazard changes no other seed's case."""
    random, family = Random(f"{board.chip.name} {seed}"), TURNS[seed % len(TURNS)]
    usual = [(L1, DRAM, L1), (DRAM, L1, DRAM)] if family is Family.MULTICORE else ALL_PLACEMENTS
    while True:
        placement = random.choice(PLACEMENTS.get(family, usual))
        for _ in range(DRAWS_FOR_A_PLACEMENT):
            with suppress(InputError):
                workload = odd_workload(random, board, family, placement, formats)
                case = completed_case(workload, board, odd_plan(random, family, workload))
                if case.plan.family is family and not judge(case).broken and can_be_simulated(case):
                    return case


def can_be_simulated(case):
    """The simulators' compiler cannot build the ops that would follow the matmul."""
    return not (case.second_ops or case.moves or (case.plan.family is Family.CUSTOM and why_no_bundle(case)))


def is_worth_running(case):
    """It has no known fault. The simulators' compiler cannot build the activations of `minimal`."""
    verdict, can_be_built = judge(case), case.plan.family is not Family.MINIMAL or not case.flow.fuses_activation
    return can_be_built and not verdict.hazards and "padding_in_shards" not in dict(verdict.warnings)


def flags_of(case):
    """Those that give the case to `autotune explain`."""
    cells = case_cells(case).items()
    return " ".join(as_flags({name: cell for name, cell in cells if cell != stored(COLUMNS[name].default)}))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", type=Path)
    parser.add_argument("--configs", type=int, default=320)
    parser.add_argument("--simulator", type=Path, metavar="LIBRARY", help="with its soc_descriptor.yaml beside it")
    parser.add_argument("--chip", type=ChipName, choices=list(ChipName), default=ChipName.WORMHOLE)
    parser.add_argument("--patience", type=float, default=180, help="seconds after which a config counts as hung")
    options = parser.parse_args()
    toolchain = find_toolchain() or sys.exit("run `autotune toolchain install` first")
    formats = ("bf16", "bf16", "bfp8") if options.simulator else ("bf16",)
    drawn = (odd_case(seed, SIMULATED_BOARDS[options.chip], formats) for seed in count())
    cases = {flags_of(case): case for case in islice(filter(is_worth_running, drawn), options.configs)}
    options.file.touch()
    found = dict(map(json.loads, options.file.read_text(encoding="utf-8").splitlines()))
    waiting = [key for key in cases if key not in found]
    for keys in (waiting[start : start + CONFIGS_AT_ONCE] for start in range(0, len(waiting), CONFIGS_AT_ONCE)):
        run = effects(toolchain, [cases[key] for key in keys], library=options.simulator, patience_s=options.patience)
        for key, found[key] in zip(keys, run, strict=True):
            with options.file.open("a", encoding="utf-8") as file:
                print(json.dumps([key, found[key]]), file=file)
    failures = [key for key in cases if found[key] != RIGHT]
    print(*(f"{found[key]}: {key}" for key in failures), sep="\n")
    print(f"{len(cases)} configs, {len(failures)} failures:", dict(Counter(str(c.plan.family) for c in cases.values())))
    return int(bool(failures))


if __name__ == "__main__":
    sys.exit(main())
