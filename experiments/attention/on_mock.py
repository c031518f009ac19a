"""Runs under ttnn's Python: makes each call of a JSON file, and writes its buffer bytes, or null if it is refused.

usage: on_mock.py CALLS_FILE ANSWERS_FILE
"""

import importlib.util
import json
import sys
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import ttnn

if not importlib.util.find_spec("torch"):  # the graph capture of 0.68 asks whether tensors are torch's
    sys.modules["torch"] = SimpleNamespace(Tensor=SimpleNamespace)  # type: ignore[assignment]

FORMATS = {"fp32": ttnn.float32, "bf16": ttnn.bfloat16, "bfp8": ttnn.bfloat8_b, "bfp4": ttnn.bfloat4_b}
graph = ttnn._ttnn.graph  # the ttnn.graph wrappers need torch
device = ttnn.open_device(device_id=0)


def placed(memory: str) -> Any:
    return ttnn.L1_MEMORY_CONFIG if memory.startswith("l1") else ttnn.DRAM_MEMORY_CONFIG


def tiled(shape: list[int], dtype: str, memory: str = "dram") -> Any:
    return ttnn.allocate_tensor_on_device(ttnn.Shape(shape), FORMATS[dtype], ttnn.TILE_LAYOUT, device, placed(memory))


def indices(shape: list[int]) -> Any:
    return ttnn.allocate_tensor_on_device(ttnn.Shape(shape), ttnn.int32, ttnn.ROW_MAJOR_LAYOUT, device, placed("dram"))


def arguments(call: SimpleNamespace) -> tuple[list[Any], dict[str, Any]]:
    entries, tokens = (call.batch * call.pages, call.page) if call.page else (call.batch, call.kv_len)
    tensors = [
        tiled([call.batch, call.heads, call.q_len, call.head_dim], call.q_dtype, call.q_memory),
        *(tiled([entries, call.kv_heads, tokens, call.head_dim], call.kv_dtype, call.kv_memory) for _ in "kv"),
    ]
    options = {
        "memory_config": placed(call.out_memory),
        "compute_kernel_config": ttnn.WormholeComputeKernelConfig(
            math_fidelity=ttnn.MathFidelity.HiFi2, fp32_dest_acc_en=bool(call.fp32_acc)
        ),
    }
    if not call.is_default:
        options["program_config"] = ttnn.SDPAProgramConfig(
            compute_with_storage_grid_size=(call.grid_x, call.grid_y),
            q_chunk_size=call.q_chunk,
            k_chunk_size=call.k_chunk,
        )
    if call.page:
        start = (
            {"chunk_start_idx_tensor": indices([1])} if call.start_is_tensor else {"chunk_start_idx": call.chunk_start}
        )
        return [*tensors, indices([call.batch, call.pages])], options | start
    return tensors, options | {
        "is_causal": bool(call.causal),
        "sliding_window_size": call.window,
        "attn_mask": tiled([1, 1, call.q_len, call.kv_len], call.mask_dtype) if call.mask_dtype else None,
        "attention_sink": tiled([1, call.heads, 1, 1], "bf16") if call.sink else None,
        "scale": 1.0,  # so that no other op scales the mask
    }


def buffer_bytes(call: SimpleNamespace) -> int:
    """Only a dry run reports the buffers, and only a real launch holds them against L1 and the grid."""
    ops = ttnn.transformer
    op = ops.chunked_scaled_dot_product_attention if call.page else ops.scaled_dot_product_attention
    tensors, options = arguments(call)
    graph.begin_graph_capture(graph.RunMode.NO_DISPATCH)
    try:
        op(*tensors, **options)
    finally:
        trace = graph.end_graph_capture()
        device.clear_program_cache()
    if call.is_launched:
        op(*tensors, **options)
    kinds = ("circular_buffer_allocate", "dataflow_buffer_allocate")
    return sum(int(node["params"]["size"]) for node in trace if node["node_type"] in kinds)


def answer(cells: dict[str, Any]) -> int | None:
    try:
        return buffer_bytes(SimpleNamespace(**cells))
    except RuntimeError:
        return None


calls, answers = map(Path, sys.argv[1:])
answers.write_text(json.dumps([answer(cells) for cells in json.loads(calls.read_text())]))
ttnn.close_device(device)
