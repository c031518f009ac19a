"""Run seeded random plans on the simulator, and check every element of each result.

usage: python experiments/random_plans.py [FIRST_SEED [END_SEED]]     (0 100; needs `autotune toolchain install`)

A seed fixes the workload, the plan, the chip, the launcher and the inputs. Block-float formats are left out, because
the simulator cannot execute them. The exit code is 0 only if all pass.
"""

import argparse
import sys
import tempfile
from collections import Counter
from pathlib import Path
from random import Random

from autotune.api.verify import verify
from autotune.support.files import write_text
from codegen.bundle import generate, why_no_bundle
from codegen.log_lines import plan_line, workload_line
from cost_models.defaults.completion import complete_plan
from cost_models.errors import InputError
from cost_models.families import case_of
from cost_models.plans.blocking import divisors
from cost_models.plans.plan import Plan
from cost_models.problem.hardware import BOARDS, Board
from cost_models.problem.workload import Workload
from cost_models.vocabulary import Activation, Fidelity

FAMILIES = ("custom", "mcast_2d", "minimal", "custom", "mcast_1d_in0", "mcast_1d_in1", "custom", "reuse", "multicore")
SIMULATED_FORMATS = ("bf16", "bf16", "fp32")
TILE_PRODUCTS, CORES = range(30, 101), range(2, 10)  # enough for every loop to turn, in seconds of simulation


def random_workload(random: Random, *, most_tiles: int, formats: tuple[str, ...]) -> Workload:
    def now_and_then(share: float) -> bool:
        return random.random() < share

    return Workload(
        **{side: 32 * random.randint(1, most_tiles) - random.choice((0, random.randrange(32))) for side in "mkn"},
        batch=random.choice((1, 1, 2, 3)),
        b_batched=now_and_then(0.4),
        **{f"{tensor}_dtype": random.choice(formats) for tensor in ("a", "b", "out", "bias")},
        **{
            f"{tensor}_memory": "l1_interleaved" if now_and_then(0.2) else "dram_interleaved"
            for tensor in ("a", "b", "out")
        },
        fidelity=random.choice(list(Fidelity)),
        fp32_acc=now_and_then(0.35),
        packer_l1_acc=now_and_then(0.5),
        math_approx=now_and_then(0.2),
        bias=now_and_then(0.4),
        activation=random.choice(list(Activation)) if now_and_then(0.4) else "none",
        transpose_a=now_and_then(0.2),
        transpose_b=now_and_then(0.2),
    )


def random_plan(random: Random, workload: Workload, board: Board, family: str, *, most_side: int) -> Plan:
    """Well formed, and legal now and then."""
    given: dict[str, object] = {"family": family, "fuse_batch": random.random() < 0.5}
    given |= {"grid_x": random.randint(1, most_side), "grid_y": random.randint(1, most_side)}
    if family in ("custom", "mcast_2d"):
        given["transpose_mcast"] = random.random() < 0.3
    if family == "custom":
        sharings = ("broadcast", "chain", "replicated") * 2 + ("partitioned",)
        given |= {"a_sharing": random.choice(sharings), "b_sharing": random.choice(sharings)}
        given["buffer_depth"] = random.randint(1, 3)
    split = complete_plan(workload, board, given)
    for side, letter in (("m", "h"), ("n", "w")):
        per_core = getattr(split, f"per_core_{side}") + (random.random() < 0.2)
        block = random.randint(1, per_core) if family == "minimal" else _large_divisor(random, per_core)
        subblock = _large_divisor(random, block)
        given |= {f"per_core_{side}": per_core, f"out_block_{letter}": block, f"subblock_{letter}": subblock}
    k_tiles = workload.k_tiles
    given["in0_block_w"] = random.randint(1, k_tiles) if family == "minimal" else random.choice((1, *divisors(k_tiles)))
    return complete_plan(workload, board, given)


def _large_divisor(random: Random, number: int) -> int:
    return max(random.choices(divisors(number), k=2))


def random_case(
    random: Random, family: str, *, most_tiles: int, most_side: int, formats: tuple[str, ...]
) -> tuple[Workload, Board, Plan]:
    """One that has a bundle."""
    board = BOARDS[random.choice(("n150", "p150"))]
    while True:
        workload = random_workload(random, most_tiles=most_tiles, formats=formats)
        try:
            plan = random_plan(random, workload, board, family, most_side=most_side)
        except InputError:
            continue
        if why_no_bundle(case_of(workload, board, plan)) is None:
            return workload, board, plan


def small_case(seed: int) -> tuple[Workload, Board, Plan]:
    random, family = Random(seed), FAMILIES[seed % len(FAMILIES)]
    while True:
        workload, board, plan = random_case(random, family, most_tiles=6, most_side=4, formats=SIMULATED_FORMATS)
        cores = case_of(workload, board, plan).flow.cores
        if workload.tile_products in TILE_PRODUCTS and cores in CORES:
            return workload, board, plan


def run_seed(seed: int) -> bool:
    workload, board, plan = small_case(seed)
    # ttnn 0.81.1's SFPU headers need a newer kernel compiler than the installed one.
    needs_sfpu = workload.activation not in (Activation.NONE, Activation.RELU)
    launcher = "host.cpp" if needs_sfpu or seed % 4 == 0 else "run_ttnn.py"
    with tempfile.TemporaryDirectory() as folder:
        for name, text in generate(case_of(workload, board, plan), name=f"seed_{seed}").files.items():
            write_text(Path(folder, name), text)
        result = verify(folder, launcher=launcher, device="simulator", seed=seed, ledger=None)
    print(
        f"{seed:4} {result.outcome:8} {board.chip.name:9} {launcher:11} {plan.family:12} {workload.shape}", flush=True
    )
    if not result.passed:
        print(result.reason, workload_line(workload), plan_line(plan), sep="\n", flush=True)
    return result.passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("first_seed", type=int, nargs="?", default=0)
    parser.add_argument("end_seed", type=int, nargs="?", help="the first that is not run (100 past FIRST_SEED)")
    options = parser.parse_args()
    end = options.first_seed + 100 if options.end_seed is None else options.end_seed
    counts = Counter(map(run_seed, range(options.first_seed, end)))
    print(f"{counts[True]} passed, {counts[False]} failed")
    return int(counts[False] > 0)


if __name__ == "__main__":
    sys.exit(main())
