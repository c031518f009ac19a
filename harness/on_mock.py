"""Runs under ttnn's Python: makes each call of a JSON-lines file on fresh tensors, and prints what happened.

usage: on_mock.py CALLS_FILE CALLS_TO_SKIP
"""

import importlib.metadata
import importlib.util
import json
import os
import sys
from pathlib import Path
from types import SimpleNamespace

import ttnn

if importlib.metadata.version("ttnn").startswith("0.68") and not importlib.util.find_spec("torch"):
    sys.modules["torch"] = SimpleNamespace(Tensor=SimpleNamespace)  # its graph capture asks whether tensors are torch's

graph = ttnn._ttnn.graph  # the ttnn.graph wrappers need torch
device = ttnn.open_device(device_id=0)
grid = device.compute_with_storage_grid_size()


def allocate(shape, dtype, memory_config, layout="ttnn.TILE_LAYOUT"):
    return ttnn.allocate_tensor_on_device(ttnn.Shape(shape), eval(dtype), eval(layout), device, eval(memory_config))


def kernels():
    return len(list(Path(os.environ["TT_METAL_CACHE"]).glob("*/kernels/*/*")))


def traced_ops(source, tensors):
    """Each op's name and its own buffers, which only a dry run reports."""
    graph.begin_graph_capture(graph.RunMode.NO_DISPATCH)
    scope = {"ttnn": ttnn, "device": device, **tensors}
    try:
        exec(source, scope)
    finally:
        trace = graph.end_graph_capture()
        scope.clear()
        device.clear_program_cache()
    ops, running = [], []  # an op may run another before its own program, as sparse_matmul does to zero its output
    for node in trace:
        kind, params = node["node_type"], node["params"] or {}
        if kind == "function_start" and params["name"].endswith("Operation"):
            ops.append((params["name"].split("::")[-1], []))
            running.append(ops[-1])
        elif kind == "function_end" and params["name"].endswith("Operation") and len(running) > 1:
            running.pop()
        elif kind in ("circular_buffer_allocate", "dataflow_buffer_allocate") and not (
            int(params.get("globally_allocated", 0)) or int(params.get("borrows_memory", 0))
        ):
            running[-1][1].append((int(params["size"]), params["core_range_set"]))
    return ops


def attempt(call):
    """The given tensors stay alive to the end, as a caller's would."""
    held = []
    if call["reserved_bytes"]:
        shape = [grid.x * grid.y, call["reserved_bytes"] // 2]
        held.append(allocate(shape, "ttnn.bfloat16", "ttnn.L1_MEMORY_CONFIG", "ttnn.ROW_MAJOR_LAYOUT"))
    tensors = {name: allocate(*described) for name, described in call["tensors"].items()}
    device.clear_program_cache()
    before = kernels() if call["traced"] else 0
    ops = traced_ops(call["source"], tensors) if call["traced"] else []
    if call.get("is_dry"):
        return ["", ops]
    scope = {"ttnn": ttnn, "device": device, **tensors}
    try:
        exec(call["source"], scope)  # only a real launch sees the output tensor
        shape, placed = list(scope["out"].shape), is_placed(scope["out"], eval(call["out_memory_config"]))
    finally:
        scope.clear()
    return ["", ops, kernels() - before if call["traced"] else 0, shape, placed]


def is_placed(tensor, wanted):
    config = tensor.memory_config()
    return (config.memory_layout, config.buffer_type) == (wanted.memory_layout, wanted.buffer_type) and (
        not wanted.shard_spec or shards(config.shard_spec) == shards(wanted.shard_spec)
    )


def shards(spec):
    cores = ttnn.corerange_to_cores(spec.grid, None, spec.orientation == ttnn.ShardOrientation.ROW_MAJOR)
    return list(spec.shape), [(core.x, core.y) for core in cores]


for line in Path(sys.argv[1]).read_text(encoding="utf-8").splitlines()[int(sys.argv[2]) :]:
    print("STARTED", flush=True)
    try:
        outcome = attempt(json.loads(line))
    except (RuntimeError, TypeError, LookupError, ValueError) as error:
        outcome = [" ".join(str(error).split("backtrace")[0].split())[:600]]
    print("OUTCOME", json.dumps(outcome), flush=True)
ttnn.close_device(device)
