"""Runs calls on the real ttnn's mock device, each on freshly allocated tensors of its workload."""

import json
import re
from collections import Counter
from dataclasses import asdict
from itertools import product
from typing import NamedTuple

from codegen.ttnn_calls.config import ttnn_call, ttnn_snippet
from cost_models.families import case_of

_SCRIPT = """
import json, os, pathlib, ttnn

graph = ttnn._ttnn.graph  # the ttnn.graph wrappers need torch
device = ttnn.open_device(device_id=0)
grid = device.compute_with_storage_grid_size()


def allocate(shape, dtype, memory_config, layout=ttnn.TILE_LAYOUT):
    return ttnn.allocate_tensor_on_device(ttnn.Shape(shape), eval(dtype), layout, device, eval(memory_config))


def kernels():
    return len(list(pathlib.Path(os.environ["TT_METAL_CACHE"]).glob("*/kernels/*/*")))


def first_program(trace):
    '''The factory and the own buffers of the first matmul, which other ops may precede or follow.'''
    factory, sizes = None, []
    for node in trace:
        kind, params = node["node_type"], node["params"] or {}
        if kind == "function_start" and "Matmul" in params.get("program_factory_type", ""):
            factory, op = params["program_factory_type"], params["name"]
        elif factory and kind == "function_end" and params["name"] == op:
            break
        elif factory and kind in ("circular_buffer_allocate", "dataflow_buffer_allocate"):
            if not int(params.get("globally_allocated", 0)) and not int(params.get("borrows_memory", 0)):
                sizes.append((int(params["size"]), params["core_range_set"]))
    return factory, sizes


def attempt(case):
    tensors = {
        name: allocate(case[name + "_shape"], case[name + "_dtype"], case[name + "_memory_config"])
        for name in ("a", "b", "bias")
        if case[name + "_shape"]
    }
    before = kernels()
    device.clear_program_cache()
    graph.begin_graph_capture(graph.RunMode.NO_DISPATCH)
    try:
        exec(case["source"], {"ttnn": ttnn, "device": device, **tensors})
    finally:
        trace = graph.end_graph_capture()
    device.clear_program_cache()
    scope = {"ttnn": ttnn, "device": device, **tensors}
    try:
        exec(case["source"], scope)  # only a real launch sees the output tensor
        shape = list(scope["out"].shape)
    finally:
        scope.clear()
    return ["", *first_program(trace), kernels() - before, shape]


cases, reserved_bytes = json.loads(CASES)
if reserved_bytes:
    shape = [grid.x * grid.y, reserved_bytes // 2]
    reserved = allocate(shape, "ttnn.bfloat16", "ttnn.L1_MEMORY_CONFIG", ttnn.ROW_MAJOR_LAYOUT)
for case in cases:
    try:
        outcome = attempt(case)
    except RuntimeError as error:
        outcome = [" ".join(str(error).split("backtrace")[0].split()), None, [], 0, None]
    print("OUTCOME", json.dumps(outcome), flush=True)
ttnn.close_device(device)
"""


class Outcome(NamedTuple):
    refusal: str  # ttnn's words; empty if it accepted the call
    factory: str | None
    buffers: list  # [bytes, cores] of each circular buffer that no tensor backs
    new_kernels: int  # kernels that no earlier call of this run had compiled
    out_shape: list | None

    @property
    def buffer_bytes(self):
        """Those of the fullest core."""
        on_core = Counter()
        for size, cores in self.buffers:
            for corners in re.findall(r"(\d+)-(\d+) - (\d+)-(\d+)", cores):
                left, top, right, bottom = map(int, corners)
                on_core.update(dict.fromkeys(product(range(left, right + 1), range(top, bottom + 1)), size))
        return max(on_core.values(), default=0)


def mock_case(workload, board, plan, source=None):
    """`source` (the snippet, by default) runs with `ttnn`, `device`, `a`, `b` and `bias` in scope, and leaves `out`."""
    return {
        **asdict(ttnn_call(case_of(workload, board, plan))),
        "source": source or ttnn_snippet(case_of(workload, board, plan)),
    }


def run_cases(run_on_mock, board, cases):
    """An Outcome for each case, from one process. The board's l1_reserved_bytes are really taken."""
    printed = run_on_mock(board, f"CASES = {json.dumps([cases, board.l1_reserved_bytes])!r}\n{_SCRIPT}")
    outcomes = [Outcome(*json.loads(line[8:])) for line in printed.splitlines() if line.startswith("OUTCOME ")]
    assert len(outcomes) == len(cases)
    return outcomes
