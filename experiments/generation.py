"""The time to generate and verify a bundle on a full grid, which must not grow with K."""

import sys
import time

from codegen.bundle import generate
from cost_models.defaults.completion import complete_plan
from cost_models.families import case_of
from cost_models.problem.hardware import BOARDS
from cost_models.problem.workload import Workload

BOARD = BOARDS["p150"]
SHORT_K, LONG_K = 2**10, 2**24
MOST_RATIO = 1.5


def cpu_seconds(family: str, k: int) -> float:
    """The least of five runs."""
    workload = Workload(m=4096, k=k, n=4096, bias=True)
    plan = complete_plan(workload, BOARD, {"family": family})
    times = []
    for _ in range(5):
        start = time.process_time()
        generate(case_of(workload, BOARD, plan), name="benchmark")
        times.append(time.process_time() - start)
    return min(times)


def main() -> int:
    ratios = []
    for family in ("mcast_2d", "minimal"):
        short, long = cpu_seconds(family, SHORT_K), cpu_seconds(family, LONG_K)
        ratios.append(long / short)
        print(f"{family:9} K={SHORT_K}: {short * 1000:.0f} ms   K={LONG_K}: {long * 1000:.0f} ms   {ratios[-1]:.2f}x")
    return int(max(ratios) > MOST_RATIO)


if __name__ == "__main__":
    sys.exit(main())
