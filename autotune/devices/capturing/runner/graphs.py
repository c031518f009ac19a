"""The device ops that a call expands to, from ttnn's graph capture, which gives most of them as printed text."""

import re
from collections.abc import Iterator
from typing import Any

import ttnn

from .hooks import ScriptCall

MAX_ATTRIBUTE_CHARACTERS = 4000
# Graph capture also lists helpers, such as `Tensor::reshape` and `tt::tt_metal::create_device_tensor`.
DEVICE_OP = re.compile(r"[A-Z]\w*")
OWN_PROGRAM = "GenericOp"  # its attributes are the script's own kernels and their paths

GraphNode = dict[str, Any]


def run_in_graph(call: ScriptCall) -> tuple[Any, list[dict[str, Any]]]:
    """The call's result, and each device op with the specs of its tensors."""
    graph = ttnn._ttnn.graph
    is_active = getattr(ttnn.graph, "is_graph_capture_active", None)
    ttnn.graph.is_graph_capture_active = lambda: False  # or older releases import torch, and renumber tensors
    graph.begin_graph_capture(graph.RunMode.NORMAL)
    try:
        result = call.run()
    finally:
        nodes = graph.end_graph_capture()
        ttnn.graph.is_graph_capture_active = is_active
    return result, list(_device_ops(nodes))


def _device_ops(nodes: list[GraphNode]) -> Iterator[dict[str, Any]]:
    begun: list[GraphNode] = []
    for node in nodes:
        if not node["node_type"].startswith("function_") or not DEVICE_OP.fullmatch(name := node["params"]["name"]):
            continue
        if node["node_type"] == "function_start":
            begun.append(node)
        elif begun:
            start = begun.pop()
            printed = "" if name.startswith(OWN_PROGRAM) else "".join(start["arguments"][:1])
            yield {
                "name": name,
                "inputs": _specs(nodes, start["input_tensors"]),
                "outputs": _specs(nodes, node["connections"]),
                "attributes": re.sub(r"\b0x[0-9a-f]{8,}", "", printed)[:MAX_ATTRIBUTE_CHARACTERS],
                "factory": start["params"].get("program_factory_type", "").rpartition("::")[2],
            }


def _specs(nodes: list[GraphNode], numbers: list[int]) -> list[dict[str, Any]]:
    tensors = (nodes[number]["params"] for number in numbers if nodes[number]["node_type"] == "tensor")
    return [_spec(tensor) for tensor in tensors if "memory_config" in tensor]


def _spec(tensor: dict[str, Any]) -> dict[str, Any]:
    memory = tensor["memory_config"]
    layout, buffer = (_constant(memory, name) for name in ("TensorMemoryLayout", "BufferType"))
    spec: dict[str, Any] = {
        "shape": _numbers(tensor["shape"]),
        "dtype": _constant(tensor["dtype"], "DataType"),
        "layout": _constant(tensor["layout"], "Layout"),
        "memory": f"{buffer}_{layout}",
    }
    if shards := re.search(r"\bshard_spec=ShardSpec.grid=(.*?), ?shape=(.*?), ?orientation", memory):
        corners = _numbers(shards[1])
        spec["shards"] = {
            "cores": [corners[at : at + 4] for at in range(0, len(corners), 4)],
            "shape": _numbers(shards[2]),
            "orientation": _constant(memory, "ShardOrientation"),
        }
    return spec


def _numbers(text: str) -> list[int]:
    return [int(each) for each in re.findall(r"\d+", text)]


def _constant(text: str, kind: str) -> str:
    found = re.search(rf"{kind}::(\w+)", text)
    return found[1].lower() if found else ""


def resolved_compute(device_ops: list[dict[str, Any]]) -> dict[str, Any]:
    """The fields of the compute config that the first matmul or attention among them got."""
    printed = " ".join(op["attributes"] for op in device_ops if re.search("Matmul|SDPA|Attention", op["name"]))
    config = re.search(r"ComputeKernelConfig\(([^()]*)\)", printed)
    fields = re.findall(r"(\w+)=(?:\w+::)?(\w+)", config[1]) if config else []
    return {name: {"0": False, "1": True}.get(value, value) for name, value in fields}
