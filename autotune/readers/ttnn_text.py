"""Table cells from a ttnn matmul config or call: Python source, ttnn's printed form, or a profiler row's ATTRIBUTES."""

import re
import reprlib
from collections.abc import Mapping
from dataclasses import replace
from itertools import islice

from autotune.readers.ttnn_syntax import (
    ParsedCall,
    attributes,
    boolean,
    calls,
    grid,
    integer,
    last_word,
    without_remarks,
)
from autotune.tables.columns import COLUMNS
from codegen.ttnn_calls.spellings import ACTIVATION, COMPUTE_SWITCHES, GRID, SPELLINGS
from cost_models.errors import InputError
from cost_models.vocabulary import Activation, DataFormat, Family, Fidelity, Memory

MAX_TEXT_CHARACTERS = 50_000

_PROGRAM_CONFIG = r"Matmul\w{0,60}ProgramConfig|MinimalMatmulConfig"
_COMPUTE_CONFIG = r"(?:Wormhole|Blackhole|Grayskull|Device)?ComputeKernelConfig|init_device_compute_kernel_config"
_OPERATION = r"(?<=ttnn\.)(?:linear|matmul)|minimal_matmul"
_OTHER_PROGRAM_KEYWORDS = {"allowed_worker_cores", "hop_cores", "num_global_cb_receivers"}
_UNMODELLED_SWITCHES = ("gather_in0", "stream_in1", "untilize_out", "dst_full_sync_en", "fuse_swiglu")
_UNMODELLED_ARGUMENTS = ("global_cb", "sub_device_id", "fused_ternary_scalar")
_KEYWORD_OF_ATTRIBUTE = {
    "user_core_coord": "core_grid",
    "user_fused_activation": "activation",
    "output_dtype": "dtype",
    "output_mem_config": "memory_config",
}


def parse_ttnn_text(text: str) -> dict[str, object]:
    """The table cells that pasted text settles. The text is only ever matched, never evaluated."""
    cells = ttnn_cells(text)
    separate = cells.pop("separate_activation", None)
    if not cells:
        raise InputError(
            "the text holds no ttnn matmul config; paste a program config, a compute kernel config or a whole call, "
            "such as ttnn.MatmulMultiCoreReuseMultiCastProgramConfig(...)"
        )
    return cells | ({"activation": separate} if separate else {})


def ttnn_cells(text: str) -> dict[str, object]:
    """As `parse_ttnn_text`, with an activation that ttnn runs as an op of its own under `separate_activation`."""
    if len(text) > MAX_TEXT_CHARACTERS:
        raise InputError(f"the text is longer than the limit of {MAX_TEXT_CHARACTERS:,} characters; paste one call")
    text = without_remarks(text)
    program, compute = _only(text, _PROGRAM_CONFIG, "program"), _only(text, _COMPUTE_CONFIG, "compute kernel")
    operation = _only(text, _OPERATION, "matmul")
    recorded = {_KEYWORD_OF_ATTRIBUTE.get(name, name): value for name, value in attributes(text).items()}
    keywords = operation.keywords if operation else recorded
    for name, found in (("program_config", program), ("config", program), ("compute_kernel_config", compute)):
        if name in keywords and not found:
            raise InputError(f"{name} is {reprlib.repr(keywords[name])}; paste the config itself too")
    cells = _call_cells(keywords)
    if operation:
        cells |= _operation_defaults(operation)
    if program:
        cells |= _program_cells(program)
    if compute:
        cells |= _compute_cells(compute)
    if "activation" in cells and "separate_activation" in cells:
        raise InputError("an activation both in the program config and in the call is not modelled")
    return cells


def memory_of(text: str, what: str) -> Memory:
    """From `ttnn.L1_MEMORY_CONFIG`, a `MemoryConfig(...)` or the profiler's `DEV_0_L1_WIDTH_SHARDED`."""
    words = re.findall(r"[A-Z0-9]+", text)
    layout = next((word for word in words if word in ("HEIGHT", "WIDTH", "BLOCK", "ND", "BANK")), None)
    buffer = next((word for word in words if word in ("DRAM", "L1")), "L1" if layout else None)
    if buffer is None and "INTERLEAVED" not in words:
        raise InputError(f"{what} is {reprlib.repr(text)}; name a placement, such as ttnn.L1_MEMORY_CONFIG")
    spelling = f"{buffer or 'DRAM'}_{f'{layout}_sharded' if layout else 'interleaved'}".lower()
    if spelling not in set(Memory):
        raise InputError(f"{what} is {spelling}, which is not modelled")
    return Memory(spelling)


def _only(text: str, name_pattern: str, kind: str) -> ParsedCall | None:
    """The one such call, with names that the text assigns once replaced by what they stand for."""
    found = list(islice(calls(text, name_pattern), 4))
    if any(call != found[0] for call in found):
        raise InputError(f"the text holds several {kind} configs; paste one at a time")
    if not found:
        return None
    return replace(found[0], keywords={name: _assigned(value, text) for name, value in found[0].keywords.items()})


def _assigned(value: str, text: str) -> str:
    if not value.isidentifier():
        return value
    meanings = set(re.findall(rf"^[ \t]*{value} = ([^\n]*)", text, re.MULTILINE))
    return meanings.pop().strip() if len(meanings) == 1 else value


def _refuse_unmodelled(keywords: Mapping[str, str]) -> None:
    used = [name for name in _UNMODELLED_SWITCHES if boolean(keywords.get(name, "0"), name)]
    used += [name for name in _UNMODELLED_ARGUMENTS if name in keywords]
    if keywords.get("chunks", "1") != "1":
        used.append("chunks")
    if re.findall(r"\d+", keywords.get("output_tile", "32 32"))[:2] != ["32", "32"]:
        used.append("a tile other than 32x32")
    if used:
        raise InputError(f"{used[0]} is not modelled")


def _call_cells(keywords: Mapping[str, str]) -> dict[str, object]:
    _refuse_unmodelled(keywords)
    cells: dict[str, object] = {
        name: boolean(keywords[name], name) for name in ("transpose_a", "transpose_b") if name in keywords
    }
    if "dtype" in keywords:
        cells["out_dtype"] = DataFormat.parse(last_word(keywords["dtype"]), "dtype")
    if "memory_config" in keywords:
        cells["out_memory"] = memory_of(keywords["memory_config"], "memory_config")
    if "core_grid" in keywords:
        cells["grid_x"], cells["grid_y"] = grid(keywords["core_grid"], "core_grid")
    if "fused_activation" in keywords:
        cells["activation"] = _activation(keywords["fused_activation"])
    if "activation" in keywords:  # ttnn fuses it only when it is given a core_grid
        cells["activation" if "core_grid" in keywords else "separate_activation"] = _activation(keywords["activation"])
    return cells


def _operation_defaults(operation: ParsedCall) -> dict[str, object]:
    """What a whole call says by leaving things out."""
    given = operation.keywords.keys()
    is_minimal = operation.name == "minimal_matmul"
    has_bias = bool(given & {"bias", "bias_tensor"}) or (is_minimal and len(operation.positional) > 2)
    cells: dict[str, object] = {"family": Family.MINIMAL if is_minimal else Family.AUTO, "bias": has_bias}
    if is_minimal:
        return cells | {"fidelity": Fidelity.HIFI2, "fp32_acc": True}
    return cells | ({"fidelity": Fidelity.LOFI} if given & {"program_config", "core_grid"} else {})


def _program_cells(config: ParsedCall) -> dict[str, object]:
    spellings = {family: each for family, each in SPELLINGS.items() if each.config_class == config.name}
    if not spellings:
        raise InputError(f"{config.name} is not modelled")
    keywords = config.keywords
    _refuse_unmodelled(keywords)
    family, spelling = next(
        (family, each)
        for family, each in spellings.items()
        if all(boolean(keywords.get(name, "(missing)"), name) == mark for name, mark in each.marks.items())
    )
    unknown = sorted(
        keywords.keys() - {*spelling.columns, *spelling.marks, *_OTHER_PROGRAM_KEYWORDS, *_UNMODELLED_SWITCHES}
    )
    if unknown or config.positional:
        strange = reprlib.repr([*unknown, *config.positional][0])
        raise InputError(f"{config.name} has no argument {strange} in ttnn 0.81.1; check the spelling, or remove it")
    cells: dict[str, object] = {"family": family}
    cells |= {spelling.columns[name]: value for name, value in spelling.defaults.items() if name not in spelling.recent}
    for name, column in spelling.columns.items():
        if name not in keywords or keywords[name].endswith(".compute_with_storage_grid_size()"):  # the board's own
            continue
        if column == GRID:
            cells["grid_x"], cells["grid_y"] = grid(keywords[name], name)
        elif column == ACTIVATION:
            cells[column] = _activation(keywords[name])
        else:
            cells[column] = (boolean if COLUMNS[column].kind is bool else integer)(keywords[name], name)
    return cells


def _compute_cells(config: ParsedCall) -> dict[str, object]:
    keywords = config.keywords
    _refuse_unmodelled(keywords)
    cells: dict[str, object] = {
        column: boolean(keywords.get(name, str(default)), name) for name, (column, default) in COMPUTE_SWITCHES.items()
    }
    if "math_fidelity" in keywords:
        cells["fidelity"] = Fidelity.parse(last_word(keywords["math_fidelity"]), "math_fidelity")
    level = last_word(keywords.get("throttle_level", "NO_THROTTLE"))
    if level != "NO_THROTTLE":
        cells["throttle_level"] = integer(level.removeprefix("LEVEL_"), "throttle_level")
    return cells


def _activation(value: str) -> Activation:
    """From `"relu"`, `ttnn.UnaryOpType.RELU`, or that with a parameter; GELU's asks for the approximation."""
    match = re.search(r"UnaryOpType(?:\.|::)(\w+)(.*)", value, re.DOTALL)
    name = match[1].lower() if match else last_word(value).lower()
    if name == "gelu" and match and re.search(r"\b(1|True|true)\b", match[2]):
        return Activation.GELU_APPROX
    if name not in set(Activation):
        raise InputError(
            f"the activation {reprlib.repr(name)} is not modelled; those that are: {', '.join(Activation)}"
        )
    return Activation(name)
