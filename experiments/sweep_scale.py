"""How a sweep scales with jobs and with workloads, as ratios of whole `autotune sweep` processes in this run.

Needs two idle cores. `--workloads N` sets the smaller sweep (200); the larger has ten times as many.
"""

import argparse
import os
import random
import subprocess
import sys
import time
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

AUTOTUNE = Path(sys.executable).with_name("autotune")
TOKENS = (32, 64, 128, 197, 256, 384, 512, 577, 1024, 2048)
WIDTHS = (64, 128, 256, 384, 512, 640, 768, 1024, 1152, 1280, 1536, 2048, 2304, 3072, 4096)


class Cost(NamedTuple):
    seconds: float
    peak_mib: float  # of the largest process


def swept(workloads: int, *, jobs: int) -> Cost:
    shapes = random.Random(0).sample(list(product(TOKENS, WIDTHS, WIDTHS)), workloads)
    with TemporaryDirectory() as folder:
        table = Path(folder, "shapes.csv")
        table.write_text("m,k,n\n" + "".join(f"{m},{k},{n}\n" for m, k, n in shapes))
        start = time.perf_counter()
        process = subprocess.Popen(
            [AUTOTUNE, "sweep", table, "--out", Path(folder, "out"), "--jobs", str(jobs)],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        _, status, usage = os.wait4(process.pid, 0)
        cost = Cost(time.perf_counter() - start, usage.ru_maxrss / 1024)
    if status:
        raise SystemExit(f"the sweep of {workloads} workloads failed")
    print(f"{workloads:>5} workloads, {jobs} jobs: {cost.seconds:6.1f} s, {cost.peak_mib:4.0f} MiB", flush=True)
    return cost


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workloads", type=int, default=200)
    few = parser.parse_args().workloads
    one_job, two_jobs, tenfold = swept(few, jobs=1), swept(few, jobs=2), swept(10 * few, jobs=2)
    speedup = one_job.seconds / two_jobs.seconds
    time_growth, memory_growth = tenfold.seconds / two_jobs.seconds, tenfold.peak_mib / two_jobs.peak_mib
    print(f"Two jobs against one:            {speedup:5.2f}x (target: at least 1.7)")
    print(f"Ten times the workloads, time:   {time_growth:5.2f}x (target: at most 11)")
    print(f"Ten times the workloads, memory: {memory_growth:5.2f}x (target: at most 1.5)")
    return int(speedup < 1.7 or time_growth > 11 or memory_growth > 1.5)


if __name__ == "__main__":
    sys.exit(main())
