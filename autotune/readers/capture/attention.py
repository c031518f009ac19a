"""The table row of one captured call of prefill attention."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from autotune.readers.capture.cells import tensor_cells
from autotune.readers.capture.configs import compute_cells, grid_cells
from autotune.readers.capture.recording import Argument, CapturedCall, CapturedSpec, Recording
from autotune.tables.attention import read_attention, read_attention_case
from autotune.tables.columns import TENSOR_COLUMNS
from codegen.ttnn_calls.attention import ATTENTION_OP, CHUNKED_OP, CONFIG_CLASS
from cost_models.attention.call import Attention
from cost_models.attention.case import AttentionCase
from cost_models.attention.space import with_start_step
from cost_models.errors import InputError
from cost_models.problem.hardware import Board
from cost_models.vocabulary import Memory

_QKV = ("input_tensor_q", "input_tensor_k", "input_tensor_v")
_POSITIONAL = (*_QKV, "page_table_tensor", "chunk_start_idx")
_IMMATERIAL = ("scale", "memory_config", "compute_kernel_config", "output_concat_heads", "queue_id", "cq_id")
_CHUNKS = {"q_chunk_size": "q_chunk", "k_chunk_size": "k_chunk"}


def is_attention(op: CapturedCall) -> bool:
    return op.name in (ATTENTION_OP, CHUNKED_OP)


def attention_tensors(op: CapturedCall, recording: Recording) -> tuple[int, int, int]:
    """The numbers of Q, K and the output."""
    given = recording.form_of(op).named(_POSITIONAL)
    q, k, v = (op.tensor(given.get(name)) for name in _QKV)
    if q is None or k is None or v is None or len(op.makes) != 1:
        raise InputError("one of its operands is not on the device")
    return q, k, op.makes[0]


def attention_cells(op: CapturedCall, recording: Recording, board: Board) -> tuple[dict[str, Any], int]:
    """The call and its own config, and the L1 that Q, K and V take of each core.

    Raises an error that says why, if the call cannot be tuned.
    """
    form = recording.form_of(op)
    given = {name: value for name, value in form.named(_POSITIONAL).items() if name not in _IMMATERIAL}
    tensors = {name: recording.spec_of(number) for name in given if (number := op.tensor(given[name])) is not None}
    q, k, v = (tensors[name] for name in _QKV)
    if k != v:
        raise InputError("its K and V differ in shape, format or memory, which is not modelled")
    compute = compute_cells(form)
    if compute["throttle_level"]:
        raise InputError("throttled attention is not modelled")
    cells: dict[str, Any] = {"op": Attention.OP, "fidelity": compute["fidelity"], "fp32_acc": compute["fp32_acc"]}
    cells |= dict(zip(("batch", "heads", "q_len", "head_dim"), q.shape, strict=True)) | {"kv_heads": k.shape[1]}
    for prefix, tensor in (("q", q), ("kv", k)):
        cells |= {f"{prefix}_{column}": cell for column, cell in tensor_cells(tensor, prefix).items()}
    cells["out_memory"] = recording.spec_of(op.makes[0]).memory
    cells["window"] = given.pop("sliding_window_size", None)
    cells["sink"] = "attention_sink" in tensors
    if op.name == CHUNKED_OP:
        cells |= _paging_cells(k, tensors["page_table_tensor"], given.pop("chunk_start_idx", None))
    else:
        mask = tensors.get("attn_mask")
        cells |= {"kv_len": k.shape[2], "causal": given.pop("is_causal", True), "mask_dtype": mask and mask.dtype}
    cells |= _config_cells(given.pop("program_config", None))
    known = (*_QKV, "attn_mask", "attention_sink", "page_table_tensor", "chunk_start_idx_tensor")
    if others := [name for name, value in given.items() if value and name not in known]:
        raise InputError(f"its argument {min(others)} is not modelled")
    inputs = replace(read_attention(cells), out_memory=Memory.DRAM_INTERLEAVED)
    return cells, AttentionCase.of(inputs, board).tensor_bytes


def _paging_cells(cache: CapturedSpec, page_table: CapturedSpec, start: Argument) -> dict[str, Any]:
    if cache.memory != Memory.DRAM_INTERLEAVED:
        raise InputError("a paged cache outside DRAM is not modelled")
    cells = {"page": cache.shape[2], "pages": page_table.shape[-1]}
    return cells | {"chunk_start": start or 0, "start_is_tensor": start is None}


def _config_cells(config: Argument) -> dict[str, Any]:
    if config is None:
        return {}
    if not isinstance(config, dict) or config.get("type") != CONFIG_CLASS:
        raise InputError("its config is not modelled")
    if config.get("sub_core_grids"):
        raise InputError("sub_core_grids in its config is not modelled")
    cells = {column: config.get(keyword) for keyword, column in _CHUNKS.items()}
    cells |= grid_cells(config.get("compute_with_storage_grid_size"))
    return cells | {"exp_approx": config.get("exp_approx_mode") is not False}


def settle_starts(rows: Iterable[dict[str, Any]]) -> None:
    """Chunked calls that differ only in their start need one pick, so they become one call at their mean start.

    Time grows in step with the start, so their total stays right. A start in a tensor cannot be seen on the mock, and
    is taken to be in the middle of the page table.
    """
    varying = (
        "chunk_start",
        "pages",
        "name",
        "source_line",
        "call_site",
        "count",
        "l1_reserved_bytes",
        *TENSOR_COLUMNS,
    )
    alike = defaultdict(list)
    for row in rows:
        if row.get("page"):
            alike[frozenset(each for each in row.items() if each[0] not in varying)].append(row)
    for group in alike.values():
        cases = [read_attention_case(row) for row in group]
        calls = [with_start_step(case.workload, None if case.is_default else case.plan) for case in cases]
        step = math.gcd(*(call.start_step or 0 for call in calls))
        widest = max(calls, key=lambda call: call.cache_len)
        starts = [(call.cache_len - call.q_len) / 2 if call.start_is_tensor else call.start for call in calls]
        start = round(sum(starts) / len(starts) / step) * step
        for row in group:
            row |= {"chunk_start": start, "start_step": step, "pages": widest.pages}
