"""Measure the host time that tuned_matmuls.py adds to a warm call, on ttnn's mock device.

usage: python -m experiments.host_time [PYTHON]     (the toolchain's; needs `autotune toolchain install`)

Each call is made through `install()`, and also directly, as a model edited by hand would make it. The difference is
what routing costs, and goes into docs/applying.md.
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

LIMIT_US = 20
OTHER_LAYERS = 200  # so that a search through all entries would show
BOARD = BOARDS["n150"]
MODEL = """
import json, sys, time, ttnn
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
    call = type(op).__call__  # as it is before install()
    return lambda: call(op, *args, **keywords)

def by_hand(name, *tensors):
    op, keywords = tuned_matmuls.for_layer(name, device, *tensors[2:])
    return unrouted(op, *tensors[:2], **keywords)

def within(frames, *call):
    return within(frames - 1, *call) if frames else call[0](*call[1:])

a, bias = tensor(256, 512), tensor(1, 768)
b = {n: tensor(512, n) for n in (256, 512, 768, 1024, 1280, 1536, 1792)}
in_l1 = tensor(512, 1024, memory_config=ttnn.L1_MEMORY_CONFIG)
sited = lambda: ttnn.matmul(a, b[1536], **options)  # the site
calls = {  # as the model makes it, and as it would be made by hand
    "a hit": (lambda: ttnn.matmul(a, b[512], **options), by_hand("plain", a, b[512])),
    "a hit with a bias and a config": (
        lambda: ttnn.linear(a, b[768], bias=bias, program_config=config, **options), by_hand("full", a, b[768], bias)),
    "a hit on a converted weight": (
        lambda: ttnn.matmul(a, in_l1, **options), by_hand("converted", a, b[1024])),
    "a hit that hands its output on": (lambda: ttnn.matmul(a, b[1280], **options), by_hand("handing", a, b[1280])),
    "a hit told by a line 18 frames out": (sited, by_hand("sited", a, b[1536])),
    "a generated kernel, against ttnn's": (
        lambda: ttnn.matmul(a, b[1792], **options), by_hand("stand-in", a, b[1792])),
    "a miss": (lambda: ttnn.matmul(a, b[256], **options), unrouted(ttnn.matmul, a, b[256], **options)),
    "another op": (lambda: ttnn.add(a, a), unrouted(ttnn.add, a, a)),
}

def time_us(call, repeats=20):
    call()
    start = time.thread_time_ns()
    for _ in range(repeats):
        call()
    return (time.thread_time_ns() - start) / repeats / 1000

routed, direct = {name: [] for name in calls}, {name: [] for name in calls}
tuned_matmuls.install()
for _ in range(101):  # in turns, so that a busy machine slows both alike
    for name, (as_written, as_edited) in calls.items():
        direct[name].append(within(15, time_us, as_edited))
        routed[name].append(within(15, time_us, as_written))
assert len(tuned_matmuls.report()["hits"]) == len(calls) - 2, tuned_matmuls.report()
print("TIMES", json.dumps({name: (median(direct[name]), median(routed[name])) for name in calls}))
"""


def _entry(name: str, n: int, family: str = "mcast_2d", **options: object) -> Entry:
    workload = Workload(m=256, k=512, n=n, **options)  # type: ignore[arg-type]
    plan = complete_plan(workload, BOARD, {"family": family})
    return Entry(names=(name,), workload=workload, board=BOARD, plan=plan, predicted_ns=0)


def _entries() -> list[Entry]:
    converted, handing = _entry("converted", 1024), _entry("handing", 1280, out_memory="l1_interleaved")
    line, outer = (MODEL.count("\n", 0, MODEL.index(text)) + 1 for text in ("# the site", "routed[name].append"))
    custom = _entry("generated", 1792, "custom")
    return [
        replace(custom, program=standalone_launcher(case_of(custom.workload, BOARD, custom.plan))),
        _entry("stand-in", 1792),
        _entry("plain", 512),
        _entry("full", 768, bias=True, activation="silu"),
        replace(converted, given=replace(converted.workload, b_memory="l1_interleaved")),
        replace(handing, given=replace(handing.workload, out_memory="dram_interleaved"), hands_on=True),
        replace(_entry("sited", 1536), sites=((("model.py", line), ("model.py", outer)),)),
        replace(_entry("elsewhere", 1536), sites=((("model.py", line), ("model.py", 1)),)),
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
        "applying.md", "host time", table([f"µs a call, on ttnn {ttnn.version}", "By hand", "Routed", "Added"], rows)
    )
    return int(max(routed - direct for call, (direct, routed) in times.items() if "generated" not in call) > LIMIT_US)


if __name__ == "__main__":
    sys.exit(main())
