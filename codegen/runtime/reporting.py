"""The report, and the table of misses."""

import collections
import csv
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from codegen.runtime.counting import TALLY
from codegen.runtime.matching import installed_version, release_numbers
from codegen.runtime.signatures import BoardFacts, CallSignature, TunedEntry, matrices
from codegen.runtime.table import BOARDS, ENTRIES

_FORMATS = {"FLOAT32": "fp32", "BFLOAT16": "bf16", "BFLOAT8_B": "bfp8", "BFLOAT4_B": "bfp4"}
_FIRST_COLUMNS = ["name", "count", "m", "k", "n"]
_OPTIONS_IN_COLUMNS = {
    *("transpose_a", "transpose_b", "chunks", "is_input_a_sparse", "addcmul_input_tensor2"),
    *("is_causal", "sliding_window_size", "attn_mask", "attention_sink", "chunk_start_idx_tensor", "exact_exp"),
}


def report(*, children: bool = True) -> dict[str, Any]:
    """What has been counted so far, in plain values, in this process and the others of its family.

    `hits`, `kept`, `failures` and `differences` are keyed by place in ENTRIES. `copies` counts the calls for which a
    converted weight was copied back into its old layout.
    """
    found: dict[str, Any] = {"hits": {}, "misses": [], "failures": {}, "kept": {}, "copies": 0, "weights": []}
    found["differences"] = {}
    for event, count in TALLY.totals(children=children):
        match event.pop("event"):
            case "hit":
                found["hits"][event["entry"]] = count
            case "kept":
                found["kept"][event["entry"]] = count
            case "miss":
                found["misses"].append({"calls": count, **event})
            case "failure":
                found["failures"][event["entry"]] = event["message"]
            case "copy":
                found["copies"] = count
            case "weight":
                found["weights"].append({"count": count, **event})
            case "difference":
                found["differences"][event["entry"]] = max(event["value"], found["differences"].get(event["entry"], 0))
    return found


def miss_details() -> dict[str, Any]:
    """The line that makes the running call."""
    frame = sys._getframe()
    while frame.f_back and (
        frame.f_globals is globals() or re.match(r"ttnn\.|_autotune", frame.f_globals.get("__name__", ""))
    ):
        frame = frame.f_back
    file = Path(frame.f_code.co_filename).name.lstrip("=+-@")  # or a spreadsheet sees a formula
    return {"name": f"{file}:{frame.f_lineno}"}


def miss_cells(asked: CallSignature, board: BoardFacts, config: dict[str, Any]) -> dict[str, Any]:
    """The call in the columns of autotune's tables, or nothing if they cannot describe it."""
    is_attention = "v" in asked.tensors
    if any(name not in _OPTIONS_IN_COLUMNS for name, _ in asked.options) or (
        is_attention and (asked.tensors["v"] != asked.tensors["b"] or asked.compute.throttle_level)
    ):
        return {}
    cells = _attention_cells(asked, config) if is_attention else _matmul_cells(asked) | _variant_cells(asked)
    cells |= {
        "board": BOARDS.get(board),
        "chip": board[0].name.lower().removesuffix("_b0"),
        "device_grid": f"{board[1]}x{board[2]}",
        "ttnn_version": ".".join(map(str, release_numbers(installed_version()))) or None,
    }
    return {name: int(cell) if isinstance(cell, bool) else cell for name, cell in cells.items()}


def _memory_cell(memory_config: Any) -> str:
    return f"{memory_config.buffer_type.name}_{memory_config.memory_layout.name}".lower()


def _attention_cells(asked: CallSignature, config: dict[str, Any]) -> dict[str, Any]:
    """An attention call's row, with its own config, since a pick serves only the config that it replaces."""
    q, k, options = asked.tensors["a"], asked.tensors["b"], dict(asked.options)
    is_chunked = asked.kind == "chunked attention"
    return {
        "op": "attention",
        **dict(zip(("batch", "heads", "q_len", "head_dim"), q.shape, strict=False)),
        **dict(zip(("kv_heads", "page" if is_chunked else "kv_len"), k.shape[1:], strict=False)),
        "causal": is_chunked or "is_causal" in options,
        "window": options.get("sliding_window_size"),
        "mask_dtype": _FORMATS.get(options.get("attn_mask", "")),
        "sink": "attention_sink" in options,
        "start_is_tensor": "chunk_start_idx_tensor" in options,
        "q_dtype": _FORMATS.get(q.dtype.name),
        "kv_dtype": _FORMATS.get(k.dtype.name),
        "fidelity": asked.compute.fidelity,
        "fp32_acc": asked.compute.fp32_acc,
        "exp_approx": "exact_exp" not in options,
        "q_memory": _memory_cell(q.memory_config),
        "kv_memory": _memory_cell(k.memory_config),
        "out_memory": _memory_cell(asked.memory_config),
        **dict(zip(("grid_x", "grid_y"), config.get("compute_with_storage_grid_size", ()), strict=False)),
        "q_chunk": config.get("q_chunk_size"),
        "k_chunk": config.get("k_chunk_size"),
    }


def _variant_cells(asked: CallSignature) -> dict[str, Any]:
    options = dict(asked.options)
    if asked.kind == "sparse_matmul":
        a_batches, experts = (matrices(asked.tensors[role].shape)[0] for role in "ab")
        a_sparse = "is_input_a_sparse" in options
        batch = a_batches // experts if a_sparse else a_batches
        return {"batch": batch, "a_batched": True, "b_batched": False, "experts": experts, "a_sparse": a_sparse}
    if gate := options.get("addcmul_input_tensor2"):
        return {"addcmul": True, "gate_dtype": _FORMATS.get(gate, gate)}
    return {"out_chunks": options["chunks"]} if "chunks" in options else {}


def _matmul_cells(asked: CallSignature) -> dict[str, Any]:
    transposes = {name: (name, True) in asked.options for name in ("transpose_a", "transpose_b")}
    a, b = asked.tensors["a"], asked.tensors["b"]
    (a_batches, *a_sides), (b_batches, *b_sides) = matrices(a.shape), matrices(b.shape)
    m, k = reversed(a_sides) if transposes["transpose_a"] else a_sides
    formats = {role: tensor.dtype.name for role, tensor in asked.tensors.items()} | {"out": asked.dtype.name}
    memories = {"a": a.memory_config, "b": b.memory_config, "out": asked.memory_config}
    cells = {
        "m": m,
        "k": k,
        "n": b_sides[0 if transposes["transpose_b"] else 1],
        "batch": max(a_batches, b_batches),
        "a_batched": a_batches >= b_batches,
        "b_batched": b_batches > 1,
        **{f"{role}_dtype": _FORMATS.get(name, name) for role, name in formats.items()},
        **{name: value for name, value in asked.compute._asdict().items() if name != "dst_full_sync"},
        "bias": "bias" in asked.tensors,
        "activation": asked.activation,
        **transposes,
        **{f"{role}_memory": _memory_cell(at) for role, at in memories.items()},
    }
    if (shards := a.memory_config.shard_spec) and a.memory_config.buffer_type.name == "L1":
        box = shards.grid.bounding_box().grid_size()
        cells["a_shard_cores"], cells["a_shard_grid"] = shards.num_cores(), f"{box.x}x{box.y}"
        cells["a_shard_orientation"] = shards.orientation.name.lower()
    return cells


def save_misses(path: str | Path) -> None:
    """Write the misses that could be tuned as a table for `autotune sweep`."""
    rows = [{"count": miss.pop("calls"), **miss} for miss in report()["misses"] if "chip" in miss]
    columns = dict.fromkeys([*_FIRST_COLUMNS, *(column for row in rows for column in row), "reason"])
    with misses_file(path).open("w", encoding="utf-8", newline="") as file:
        table = csv.DictWriter(file, list(columns))
        table.writeheader()
        table.writerows(rows)


def misses_file(path: str | Path) -> Path:
    """The path, if misses can be saved there. Only an earlier table of misses is ever overwritten."""
    path = Path(path).expanduser().absolute()
    if path.is_dir() or not path.parent.is_dir():
        raise ValueError(f"cannot save the misses as {path}; name a file in a folder that exists")
    if path.is_file() and path.stat().st_size:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            header = file.readline(4096).strip().split(",")
        if header[: len(_FIRST_COLUMNS)] != _FIRST_COLUMNS or "reason" not in header:
            raise ValueError(f"{path} is not a table of misses, so it is not overwritten; name a new CSV file")
    return path


def report_lines() -> Iterator[str]:
    found = report()
    hits, kept = sum(found["hits"].values()), sum(found["kept"].values())
    misses = sum(miss["calls"] for miss in found["misses"])
    yield f"tuned_matmuls: {hits} hits, {misses} misses" + (f", {kept} left alone on purpose" if kept else "")
    if not hits and (misses or not kept):
        why = "every call missed" if misses else "no matmul reached this module, here or in a child process"
        yield f"  WARNING: NOTHING WAS TUNED, since {why}."
    for miss in found["misses"]:
        shape = " {m}x{k}x{n}".format(**miss) if "m" in miss else ""
        shape += " attention {heads}x{q_len}x{head_dim}".format(**miss) if "head_dim" in miss else ""
        batch = f" (batch {miss['batch']})" if miss.get("batch", 1) > 1 else ""
        yield f"  {miss['calls']} x {miss['name']}{shape}{batch}: {miss['reason']}"
    for each in found["weights"]:
        yield "  {count} x weight {name!a}: {outcome}".format(**each)
    if found["copies"]:
        yield f"  {found['copies']} x a converted weight was copied back into its old layout for a call, which is slow"
    for place, value in found["differences"].items():
        entry = ENTRIES[place]
        yield f"  {entry} differs from the model's own call by {value:.2%}, of {entry.tolerance:.2%} allowed"
    yield from _warning_lines([ENTRIES[place] for place in found["hits"]])


def _warning_lines(ran: list[TunedEntry]) -> Iterator[str]:
    """Each warning of the entries that ran, once."""
    warned = collections.defaultdict(list)
    for entry in ran:
        for warning in entry.warnings:
            warned[warning].append(entry)
        if entry.ttnn_version and release_numbers(entry.ttnn_version) != release_numbers(installed_version()):
            warned[f"tuned for ttnn {entry.ttnn_version}, and this is {installed_version()}"].append(entry)
    for warning, (first, *others) in warned.items():
        more = f" and {len(others)} more" if others else ""
        yield f"  warning for {first}{more}: {warning}"
