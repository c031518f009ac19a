"""The time to generate and verify a bundle, which must not grow with K, and the host time of a bundle's matmul().

usage: python -m experiments.generation     (needs `autotune toolchain install`; rewrites docs/performance.md)
"""

import sys
import time
from typing import Any

from autotune.devices.toolchain.locations import find_toolchain
from autotune.support.files import write_text
from autotune.support.processes import workspace
from codegen.bundle import generate
from cost_models.defaults.completion import complete_plan
from cost_models.families import case_of
from cost_models.problem.hardware import BOARDS
from cost_models.problem.workload import Workload
from experiments.pages import rewrite, table

BOARD = BOARDS["p150"]
SHORT_K, LONG_K = 2**10, 2**24
MOST_RATIO = 1.5
PLANS = {"`mcast_2d`": {"family": "mcast_2d"}, "`custom`, 10 slices of K": {"family": "custom", "k_splits": 10}}
CALLS = """
import time, ttnn, run_ttnn
device = ttnn.open_device(device_id=0)
tensors = run_ttnn.allocate(device)
for call in (lambda: run_ttnn.matmul(**tensors), lambda: ttnn.matmul(tensors["a"], tensors["b"])):
    call()
    start = time.thread_time_ns()
    for _ in range(500):
        call()
    print("MICROSECONDS", (time.thread_time_ns() - start) / 500_000)
"""


def cpu_seconds(given: dict[str, Any], k: int) -> float:
    """The least of five runs."""
    workload = Workload(m=320, k=k, n=352, bias=True)
    plan = complete_plan(workload, BOARD, given | {"in0_block_w": 1})
    times = []
    for _ in range(5):
        start = time.process_time()
        generate(case_of(workload, BOARD, plan), name="benchmark")
        times.append(time.process_time() - start)
    return min(times)


def host_microseconds() -> list[str]:
    """Of a call of the bundle's matmul(), and of ttnn's."""
    workload, toolchain = Workload(m=1024, k=1024, n=1024), find_toolchain()
    if toolchain is None:
        sys.exit("run `autotune toolchain install` first")
    bundle = generate(case_of(workload, BOARD, complete_plan(workload, BOARD, {})), name="benchmark")
    with workspace() as space:
        for name, text in (bundle.files | {"calls.py": CALLS}).items():
            write_text(space.folder / name, text)
        environment = toolchain.mock_environment(BOARD, space.folder)
        ran = space.run([toolchain.ttnn_python, space.folder / "calls.py"], environment=environment, timeout_s=600)
    if not ran.succeeded:
        sys.exit(ran.output)
    return [f"{float(line.split()[1]):.0f}" for line in ran.output.splitlines() if line.startswith("MICROSECONDS")]


def main() -> int:
    seconds = {name: [cpu_seconds(given, k) for k in (SHORT_K, LONG_K)] for name, given in PLANS.items()}
    rows = ([name, *(f"{each * 1000:.0f} ms" for each in pair)] for name, pair in seconds.items())
    rewrite("performance.md", "generation", table(["Plan", f"K = {SHORT_K:,}", f"K = {LONG_K:,}"], rows))
    ours, theirs = host_microseconds()
    text = (
        f"On ttnn's mock device, a call of `matmul` for 1024x1024x1024 takes {ours} µs of the host's time, and one of\n"
        f"`ttnn.matmul` takes {theirs} µs (`python -m experiments.generation`)."
    )
    rewrite("performance.md", "bundle call", text)
    return int(any(long > MOST_RATIO * short for short, long in seconds.values()))


if __name__ == "__main__":
    sys.exit(main())
