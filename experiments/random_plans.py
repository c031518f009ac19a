"""Run seeded random plans on the simulator, and check every element of each result.

usage: python -m experiments.random_plans [FIRST_SEED [END_SEED]]     (0 150; needs `autotune toolchain install`)

A seed fixes the workload, its placement, the plan, the chip, the launcher and the inputs. Block-float formats are left
out, because the simulator cannot execute them. The exit code is 0 only if all pass.
"""

import argparse
import sys
import tempfile
from collections import Counter
from pathlib import Path
from random import Random

from autotune.api.verify import verify
from autotune.support.files import write_text
from codegen.bundle import generate
from codegen.log_lines import plan_line, workload_line
from cost_models.families.common.case import Case
from cost_models.plans.dataflow import Arrangement
from cost_models.vocabulary import Activation
from harness.generated_cases import KINDS, random_case

SIMULATED_FORMATS = ("bf16", "bf16", "fp32")
TILE_PRODUCTS, CORES = range(8, 25), range(2, 9)  # enough for every loop to turn, in seconds of simulation


def small_case(seed: int) -> Case:
    random, kind = Random(seed), KINDS[seed % len(KINDS)]
    while True:
        case = random_case(random, kind, most_tiles=5, most_side=4, formats=SIMULATED_FORMATS)
        if case.workload.tile_products in TILE_PRODUCTS and case.flow.cores in CORES:
            return case


def run_seed(seed: int) -> list[str]:
    """What there is to count about it."""
    case = small_case(seed)
    workload, plan, chip = case.workload, case.plan, case.board.chip.name
    # ttnn 0.81.1's SFPU headers need a newer kernel compiler than the installed one.
    needs_sfpu = workload.activation not in (Activation.NONE, Activation.RELU)
    launcher = "host.cpp" if needs_sfpu or seed % 12 == 0 else "run_ttnn.py"
    with tempfile.TemporaryDirectory() as folder:
        for name, text in generate(case, name=f"seed_{seed}").files.items():
            write_text(Path(folder, name), text)
        result = verify(folder, launcher=launcher, device="simulator", seed=seed, ledger=None)
    traits = {
        "split": plan.k_splits > 1,
        "sharded": not workload.is_interleaved,
        "bank-side": case.flow.arrangement is Arrangement.BANKS,
        "ragged": any(size % 32 for size in (workload.m, workload.k, workload.n)),
    }
    words = [chip, launcher, *(trait for trait, holds in traits.items() if holds)]
    print(f"{seed:4} {result.outcome:8} {plan.family:12} {workload.shape:12}", *words, flush=True)
    if not result.passed:
        print(result.reason, workload_line(workload), plan_line(plan), sep="\n", flush=True)
    return ["passed", *words] if result.passed else ["failed"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("first_seed", type=int, nargs="?", default=0)
    parser.add_argument("end_seed", type=int, nargs="?", help="the first that is not run (150 past FIRST_SEED)")
    options = parser.parse_args()
    end = options.first_seed + 150 if options.end_seed is None else options.end_seed
    counts = Counter(word for seed in range(options.first_seed, end) for word in run_seed(seed))
    passed, failed = counts.pop("passed", 0), counts.pop("failed", 0)
    print(f"{passed} passed, {failed} failed. Passed:", ", ".join(f"{n} {word}" for word, n in sorted(counts.items())))
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
