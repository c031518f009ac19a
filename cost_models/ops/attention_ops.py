"""The attention call that a device op is."""

import re
from typing import Any

from cost_models.attention.call import Attention, AttentionPlan
from cost_models.attention.case import AttentionCase
from cost_models.attention.decode import DecodeAttention
from cost_models.errors import InputError
from cost_models.ops.device_op import DeviceOp, OpTensor
from cost_models.problem.hardware import Board
from cost_models.vocabulary import MAX_DIMENSION

_PLAIN = re.compile(r"SDPA|ScaledDotProductAttention")


def is_plain_attention(op: DeviceOp) -> bool:
    """Whether it is prefill or chunked attention as the model has it, and not one of the variants."""
    return bool(_PLAIN.fullmatch(op.short_name)) and not op.is_set("use_mla")


def prefill_case(op: DeviceOp, board: Board) -> AttentionCase:
    """A variant becomes the plain call with as much work: joint sequences are joined, and a ring's K is all of it."""
    q, k, others = _tensors(op)
    is_causal = op.is_set("is_causal") or not (op.word("is_causal") or "Joint" in op.name)
    sizes: dict[str, Any] = {"q_len": q.side(-2), "kv_len": k.side(-2), "causal": is_causal}
    if "Joint" in op.name:
        joint_len = others[1].side(-2) if len(others) > 3 else 0
        sizes |= {"q_len": q.side(-2) + joint_len, "kv_len": k.side(-2) * (op.number("ring_size") or 1) + joint_len}
    elif table := next((tensor for tensor in others if not tensor.is_tiled and tensor.side(-1) > 1), None):
        sizes |= {"kv_len": 0, "causal": True, "page": k.side(-2), "pages": table.side(-1)}
        start = op.number("chunk_start_idx")
        sizes |= {"chunk_start": start or 0, "start_is_tensor": start is None}
    else:
        masks = [tensor for tensor in others[1:] if tensor.side(-1) == k.side(-2)]
        sizes |= {"mask_dtype": masks[0].format if masks else None, "sink": len(others) > 1 + len(masks)}
    call = Attention(
        batch=q.side(-4),
        heads=q.side(-3),
        q_memory=q.memory,
        kv_memory=k.memory,
        out_memory=op.target.memory,
        **sizes,
        **_shared_cells(op, q, k),
    )
    q_chunk, k_chunk = op.number("q_chunk_size"), op.number("k_chunk_size")
    if not (q_chunk and k_chunk):
        return AttentionCase.of(call, board)
    grid_x, grid_y = _grid(op, board)
    return AttentionCase.of(call, board, AttentionPlan(grid_x=grid_x, grid_y=grid_y, q_chunk=q_chunk, k_chunk=k_chunk))


def decode_call(op: DeviceOp, board: Board, context_len: int) -> DecodeAttention:
    """Positions are values of a tensor, so a causal call is taken to have `context_len` tokens. Any other reads all."""
    q, k, _ = _tensors(op)
    grid_x, grid_y = _grid(op, board)
    reads_all = op.word("is_causal") in ("false", "0") and not op.is_set("paged_attention")
    return DecodeAttention(
        batch=q.side(-3),
        heads=q.side(-2),
        kv_len=k.side(-2) if reads_all else context_len,
        page=k.side(-2) if op.is_set("paged_attention") else None,
        grid_x=grid_x,
        grid_y=grid_y,
        k_chunk=op.number("k_chunk_size") or 0,
        max_cores_per_head=op.number("max_cores_per_head_batch") or DecodeAttention.max_cores_per_head,
        **_shared_cells(op, q, k),
    )


def cache_len(op: DeviceOp) -> int:
    """The tokens of one user that decode attention's cache can hold."""
    if len(op.inputs) < 2:
        return MAX_DIMENSION
    cache, others = op.inputs[1], op.inputs[2:]
    if not op.is_set("paged_attention"):
        return cache.side(-2)
    tables = [tensor for tensor in others if not tensor.is_tiled]  # the positions, and then the pages
    return cache.side(-2) * (tables[-1].side(-1) if len(tables) > 1 else cache.side(-4))


def _tensors(op: DeviceOp) -> tuple[OpTensor, OpTensor, tuple[OpTensor, ...]]:
    if len(op.inputs) < 2:
        raise InputError("it shows no Q and K")
    return op.inputs[0], op.inputs[1], op.inputs[2:]


def _grid(op: DeviceOp, board: Board) -> tuple[int, ...]:
    sides = op.numbers("compute_with_storage_grid_size")
    return sides if len(sides) == 2 else board.grid


def _shared_cells(op: DeviceOp, q: OpTensor, k: OpTensor) -> dict[str, Any]:
    return {
        "kv_heads": k.side(-3),
        "head_dim": q.side(-1),
        "window": op.number("sliding_window_size") or None,
        "q_dtype": q.format,
        "kv_dtype": k.format,
        "fidelity": op.fidelity,
        "fp32_acc": op.is_set("fp32_dest_acc_en"),
        "exp_approx": op.word("exp_approx_mode") not in ("false", "0"),
    }
