"""What there is to know of one call of `matmul`, `linear` or `minimal_matmul`, beyond its tensors."""

import re
from typing import Any

import ttnn

from .hooks import Call

# The names of the arguments that may come by position: A, B and the bias.
OPERANDS = {
    "ttnn.matmul": ("input_tensor_a", "input_tensor_b", "bias"),
    "ttnn.linear": ("input_tensor_a", "input_tensor_b", "bias"),
    "ttnn.experimental.minimal_matmul": ("input_tensor", "weight_tensor", "bias_tensor"),
}
MULTIPLIES = re.compile(r"(?<!_for_)matmul|[._]linear|addmm|bmm|_mm$")  # those three, and ops such as sparse_matmul
QUEUE_KEYWORDS = ("queue_id", "cq_id")
SEEN_IN_THE_RESULT = ("memory_config", "dtype", "output_tile", "compute_kernel_config")
COMPUTE_FIELDS = ("math_fidelity", "math_approx_mode", "fp32_dest_acc_en", "packer_l1_acc", "dst_full_sync_en")


def operands(call: Call) -> list[Any]:
    """A, B, and the bias or None."""
    given = dict(zip(OPERANDS[call.name], call.arguments, strict=False)) | call.keywords
    return [given.get(name) for name in OPERANDS[call.name]]


def settings(call: Call) -> dict[str, str]:
    """The keywords that were set, as ttnn prints them."""
    left_out = (*OPERANDS[call.name], *QUEUE_KEYWORDS, *SEEN_IN_THE_RESULT)
    return {
        name: "tensor" if isinstance(value, ttnn.Tensor) else re.sub(" at 0x[0-9a-f]+", "", repr(value))
        for name, value in call.keywords.items()
        if name not in left_out and value is not None and value is not False
    }


def l1_state(device: Any) -> dict[str, int]:
    """Circular buffers grow from the bottom of L1 and must end below the lowest tensor, so gaps count as used."""
    view = ttnn.get_memory_view(device, ttnn.BufferType.L1)
    try:
        taken = [int(block["address"]) for block in view.block_table if block["allocated"] == "yes"]
        free = min(taken, default=view.total_bytes_per_bank)
    except TypeError:  # the oldest releases cannot return that table
        free = view.largest_contiguous_bytes_free_per_bank
    small = ttnn.get_memory_view(device, ttnn.BufferType.L1_SMALL).total_bytes_per_bank
    return {"l1_free_bytes": free, "l1_used_bytes": view.total_bytes_per_bank - free + small}


def dram_used_bytes(device: Any) -> int:
    view = ttnn.get_memory_view(device, ttnn.BufferType.DRAM)
    return int(view.total_bytes_allocated_per_bank * view.num_banks)


class Numerics:
    """Asks ttnn's graph capture which compute config a call really got, once for each kind of call."""

    def __init__(self) -> None:
        self._resolved: dict[tuple[object, ...], str] = {}

    def run(self, call: Call) -> tuple[Any, str]:
        """The call's result, and its compute config as ttnn prints it. That is empty if no matmul ran."""
        given = call.keywords.get("compute_kernel_config")
        kind = (
            call.name,
            *(getattr(tensor, "dtype", None) for tensor in operands(call)),
            call.keywords.get("dtype"),
            *settings(call),
            *(getattr(given, field, None) for field in (*COMPUTE_FIELDS, "throttle_level")),
        )
        if self._resolved.get(kind):
            return call.run(), self._resolved[kind]
        graph = ttnn._ttnn.graph
        graph.begin_graph_capture(graph.RunMode.NORMAL)
        try:  # past the op's Python wrapper, which in older releases imports torch while a graph is captured
            keywords = {name: value for name, value in call.keywords.items() if name not in QUEUE_KEYWORDS}
            result = call.operation.function(*call.arguments, **keywords)
        finally:
            nodes = graph.end_graph_capture()
        attributes = (
            str(node["arguments"][:1]) for node in nodes if "Matmul" in (node["params"] or {}).get("name", "")
        )
        found = re.search(r"ComputeKernelConfig\([^()]*\)", " ".join(attributes))
        self._resolved[kind] = found[0] if found else ""
        return result, self._resolved[kind]
