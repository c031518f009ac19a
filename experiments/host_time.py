"""Measure the host time that tuned_matmuls.py adds to a warm call, on ttnn's mock device.

usage: python -m experiments.host_time [PYTHON]     (the toolchain's; needs `autotune toolchain install`)

Each call is made through `install()`, and also directly, as a model edited by hand would make it. The difference is
what routing costs, and goes into docs/performance.md.
The exit code is 0 only if no call of ttnn's kernels adds more than the limit.
"""

import argparse
import json
import sys
from dataclasses import replace

from autotune.devices.toolchain.locations import find_toolchain
from autotune.devices.toolchain.mock.environment import find_ttnn, mock_environment
from autotune.support.processes import find_program, workspace
from codegen.bundle import standalone_launcher
from codegen.ttnn_calls.lookup_module import Entry, lookup_module
from cost_models.defaults.completion import complete_plan
from cost_models.families import case_of
from cost_models.problem.hardware import BOARDS
from cost_models.problem.workload import Workload
from experiments.pages import rewrite, table

LIMIT_US = 10
OTHER_LAYERS = 200  # so that a search through all entries would show
BOARD = BOARDS["n150"]
MODEL = """
import dataclasses, json, sys, time, ttnn
import tuned_matmuls
from statistics import median

device = ttnn.open_device(device_id=0)
numerics = ttnn.WormholeComputeKernelConfig(
    math_fidelity=ttnn.MathFidelity.HiFi2, math_approx_mode=False, packer_l1_acc=True)
config = ttnn.MatmulMultiCoreReuseMultiCastProgramConfig(
    compute_with_storage_grid_size=(8, 8), in0_block_w=1, out_subblock_h=1, out_subblock_w=1, per_core_M=1,
    per_core_N=3, transpose_mcast=False, fused_activation=ttnn.UnaryWithParam(ttnn.UnaryOpType.SILU))
options = dict(compute_kernel_config=numerics, dtype=ttnn.bfloat16, memory_config=ttnn.DRAM_MEMORY_CONFIG)

def tensor(*shape, memory_config=ttnn.DRAM_MEMORY_CONFIG):
    return ttnn.allocate_tensor_on_device(ttnn.Shape(shape), ttnn.bfloat16, ttnn.TILE_LAYOUT, device, memory_config)

def unrouted(op, *args, **keywords):
    op = dataclasses.replace(op)  # a copy, which install() leaves alone
    return lambda: op(*args, **keywords)

def by_hand(name, *tensors):
    op, keywords = tuned_matmuls.for_layer(name, device, *tensors[2:])
    return unrouted(op, *tensors[:2], **keywords)

a, bias = tensor(256, 512), tensor(1, 768)
b = {n: tensor(512, n) for n in (256, 512, 768, 1024, 1280, 1792)}
converted = tuned_matmuls.weight(tensor(512, 1024, memory_config=ttnn.L1_MEMORY_CONFIG), "converted")
calls = {  # as the model makes it, and as it would be made by hand
    "a hit": (lambda: ttnn.matmul(a, b[512], **options), by_hand("plain", a, b[512])),
    "a hit with a bias and a config": (
        lambda: ttnn.linear(a, b[768], bias=bias, program_config=config, **options), by_hand("full", a, b[768], bias)),
    "a hit on a converted weight": (
        lambda: ttnn.matmul(a, converted, **options), by_hand("converted", a, b[1024])),
    "a hit among 256 row counts": (lambda: ttnn.matmul(a, b[1280], **options), by_hand("ranged", a, b[1280])),
    "a generated kernel, against ttnn's": (
        lambda: ttnn.matmul(a, b[1792], **options), by_hand("stand-in", a, b[1792])),
    "a miss": (lambda: ttnn.matmul(a, b[256], **options), unrouted(ttnn.matmul, a, b[256], **options)),
}

def time_us(call, repeats=20):
    call()
    start = time.thread_time_ns()
    for _ in range(repeats):
        call()
    return (time.thread_time_ns() - start) / repeats / 1000

routed, direct = {name: [] for name in calls}, {name: [] for name in calls}
tuned_matmuls.install()
for rows in range(1, 257):
    ttnn.matmul(tensor(rows, 512), b[1280], **options)
for _ in range(101):  # in turns, so that a busy machine slows both alike
    for name, (as_written, as_edited) in calls.items():
        direct[name].append(time_us(as_edited))
        routed[name].append(time_us(as_written))
assert len(tuned_matmuls.report()["hits"]) == len(calls) - 1, tuned_matmuls.report()
print("TIMES", json.dumps({name: (median(direct[name]), median(routed[name])) for name in calls}))
"""


def _entry(name: str, n: int, family: str = "mcast_2d", **options: object) -> Entry:
    workload = Workload(m=256, k=512, n=n, **options)  # type: ignore[arg-type]
    plan = complete_plan(workload, BOARD, {"family": family})
    return Entry(names=(name,), case=case_of(workload, BOARD, plan), predicted_ns=0)


def _entries() -> list[Entry]:
    converted, custom = _entry("converted", 1024), _entry("generated", 1792, "custom")
    in_l1 = replace(converted.case, given=replace(converted.workload, b_memory="l1_interleaved"))
    return [
        replace(custom, program=standalone_launcher(custom.case)),
        _entry("stand-in", 1792),
        _entry("plain", 512),
        _entry("full", 768, bias=True, activation="silu"),
        replace(converted, case=in_l1, weight_names=("converted",)),
        replace(_entry("ranged", 1280), rows=range(1, 257)),
        *(_entry(f"other {layer}", 2048 + 32 * layer) for layer in range(OTHER_LAYERS)),
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("python", nargs="?", metavar="PYTHON")
    name, toolchain = parser.parse_args().python, find_toolchain()
    if toolchain is None:
        parser.error("run `autotune toolchain install` first")
    ttnn = find_ttnn(find_program(name, "PYTHON") if name else toolchain.ttnn_python)
    with workspace() as space:
        (space.folder / "tuned_matmuls.py").write_text(lookup_module(_entries(), stamp={}))
        (space.folder / "model.py").write_text(MODEL)
        environment = mock_environment(ttnn, BOARD, space.folder)
        finished = space.run([ttnn.python, "model.py"], environment=environment, timeout_s=900)
    if not finished.succeeded:
        sys.exit(finished.last_lines())
    times = json.loads(finished.output.partition("TIMES ")[2].splitlines()[0])
    rows = [
        (call, *(f"{each:.0f}" for each in (direct, routed, routed - direct)))
        for call, (direct, routed) in times.items()
    ]
    rewrite(
        "performance.md", "host time", table([f"µs a call, on ttnn {ttnn.version}", "By hand", "Routed", "Added"], rows)
    )
    return int(max(routed - direct for call, (direct, routed) in times.items() if "generated" not in call) > LIMIT_US)


if __name__ == "__main__":
    sys.exit(main())
