"""What the keywords of a ttnn call and of its two configs say, as table cells."""

import difflib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from autotune.readers.pasted.values import Call, Symbol, pair
from autotune.tables.columns import COLUMNS
from codegen.ttnn_calls.spellings import ACTIVATION, COLUMN_OF_KEYWORD, COMPUTE_SWITCHES, GRID, SPELLINGS
from cost_models.errors import InputError
from cost_models.problem.releases import NEWEST
from cost_models.vocabulary import Activation, Fidelity, Memory, Word, switch

CALL_COLUMNS = {
    **{name: name for name in ("transpose_a", "transpose_b", "bias", "family")},
    "bias_tensor": "bias",
    "dtype": "out_dtype",
    "memory_config": "out_memory",
    "core_grid": GRID,
    "activation": ACTIVATION,
}
COMPUTE_COLUMNS = {"math_fidelity": "fidelity", "throttle_level": "throttle_level"} | {
    keyword: column for keyword, (column, _) in COMPUTE_SWITCHES.items()
}
LOOSE_COLUMNS = COLUMN_OF_KEYWORD | COMPUTE_COLUMNS | CALL_COLUMNS

UNMODELLED_SWITCHES = ("gather_in0", "stream_in1", "untilize_out", "dst_full_sync_en", "fuse_swiglu")
UNMODELLED_ARGUMENTS = ("global_cb", "prefetcher_pipes", "sub_device_id", "fused_ternary_scalar", "in0_column_offset")
# ttnn derives the first three from the tensors. The others matter only with a switch that is not modelled.
IMMATERIAL = ("bcast_batch", "user_run_batched", "queue_id", "hop_cores", "num_global_cb_receivers", "dim")
CHECKED = (*UNMODELLED_SWITCHES, *UNMODELLED_ARGUMENTS, *IMMATERIAL, "chunks", "output_tile", "allowed_worker_cores")

_CONSTANT = re.compile(r"(?:\w+\.)*(?:ttnn|tt_metal|[A-Z]\w+(?:Type|Fidelity|Level|Layout|Strategy))\.(\w+)")


@dataclass
class Reading:
    """The cells that a text settles, and all that the user must be told of the rest."""

    cells: dict[str, Any] = field(default_factory=dict)
    unknown: dict[str, str] = field(default_factory=dict)  # by column: the `keyword=expression` that has no value
    refused: dict[str, InputError] = field(default_factory=dict)  # by column, since a flag may still override it
    unread: list[str] = field(default_factory=list)
    assumed: list[str] = field(default_factory=list)
    leaves_numerics: bool = False  # it is a whole ttnn.matmul or ttnn.linear with no compute kernel config

    def read(self, keywords: Mapping[str, Any], columns: Mapping[str, str]) -> None:
        for keyword, value in keywords.items():
            if keyword in columns:
                self._set(columns[keyword], value, keyword)
            elif keyword in CHECKED:
                self._check(keyword, value)
            else:
                self.unread.append(keyword)

    def read_program_config(self, config: Call) -> None:
        families = {family: each for family, each in SPELLINGS.items() if each.config_class == config.name}
        if not families:
            raise InputError(f"{config.name} is not modelled")
        spelling = next(iter(families.values()))
        keywords = dict(config.keywords)
        known = [*spelling.columns, *spelling.marks, *CHECKED]
        for strange in (*map(short, config.positional), *(key for key in keywords if not key.startswith("**"))):
            if strange not in known:
                close = difflib.get_close_matches(strange, known, n=1)
                advice = f"did you mean {close[0]}?" if close else "give each by its keyword, or remove it"
                raise InputError(f"{config.name} has no argument {strange!r} in ttnn {NEWEST}; {advice}")
        if keywords.get("allowed_worker_cores") == keywords.get("compute_with_storage_grid_size"):
            keywords.pop("allowed_worker_cores", None)  # ttnn fills it in so
        marks = {name: keywords.pop(name, Symbol("(missing)")) for name in spelling.marks}
        defaults = {name: value for name, value in spelling.defaults.items() if name not in spelling.recent}
        self.read(defaults | keywords, spelling.columns)
        if family := next((family for family, each in families.items() if each.marks == marks), None):
            self.cells["family"] = family
        else:
            self.cells.pop("family", None)
            self.unknown["family"] = ", ".join(f"{name}={short(value)}" for name, value in marks.items())

    def read_compute_config(self, config: Call) -> None:
        defaults: dict[str, Any] = {keyword: default for keyword, (_, default) in COMPUTE_SWITCHES.items()}
        if config.name.startswith("init_"):
            defaults["math_fidelity"] = Fidelity.LOFI
        self.unread += map(short, config.positional[config.name.startswith("init_") :])  # its first is the chip
        self.read(defaults | {key: value for key, value in config.keywords.items() if key != "arch"}, COMPUTE_COLUMNS)

    def _set(self, column: str, value: Any, keyword: str) -> None:
        if value is None:
            return
        if column == GRID:
            for name, side in zip(("grid_x", "grid_y"), _sides(value, keyword), strict=True):
                self._set(name, side, keyword)
            return
        try:
            cell = self._cell(column, value, keyword)
        except InputError as error:
            self.refused[column] = error
            return
        if cell is None:
            self.cells.pop(column, None)
            self.unknown[column] = f"{keyword}={short(value)}"
        elif cell or column != "throttle_level":
            self.cells[column] = cell

    def _cell(self, column: str, value: Any, keyword: str) -> Any:
        """The cell that a keyword's value gives that column, or None where the text does not say."""
        kind, word = COLUMNS[column].kind, _word(value)
        if column == "bias":  # a tensor
            return None if isinstance(value, Symbol) and value.may_be_none else value is not False
        if column == "throttle_level" and word:
            return 0 if word == "NO_THROTTLE" else _number(word.removeprefix("LEVEL_"), keyword)
        if kind is Activation:
            return self._activation(value)
        if kind is Memory:
            return self._memory(value, keyword)
        if issubclass(kind, Word):
            is_bare = kind is Fidelity and repr(value).lower() in map(str.lower, Fidelity)  # as ttnn prints it
            return kind.parse(word or repr(value), keyword) if word or is_bare else None
        if isinstance(value, Symbol | Call):
            return None
        return switch(value, keyword) if kind is bool else _number(value, keyword)

    def _activation(self, value: Any) -> Activation | None:
        """The activation named by `"relu"`, `ttnn.UnaryOpType.RELU`, or that with a parameter."""
        function, *parameters = _flattened(value) or ["none"]
        name = (_word(function) or "").lower()
        if not name or (name.startswith("gelu") and any(isinstance(each, Symbol | Call) for each in parameters)):
            return None
        return Activation.of_unary_op(name, has_parameter=any(parameters))

    def _memory(self, value: Any, keyword: str) -> Memory | None:
        if not isinstance(value, Call):
            return memory_of(word, keyword) if (word := _word(value)) else None
        given = dict(zip(("memory_layout", "buffer_type", "shard_spec"), value.positional, strict=False))
        given |= value.keywords
        if value.name.startswith("create_sharded_memory_config"):
            words = [_word(given.get("strategy", given.get("shard_spec"))), "L1"]
        elif value.name == "MemoryConfig":
            words = [_word(given.get("memory_layout", "INTERLEAVED")), _word(given.get("buffer_type", "DRAM"))]
        else:
            return None
        if given.keys() & {"strategy", "shard_spec"} and given.get("strategy", given.get("shard_spec")) is not None:
            self.unread.append(f"the shards of {keyword} (the output's follow the program config)")
        return memory_of("_".join(map(str, words)), keyword) if all(words) else None

    def _check(self, keyword: str, value: Any) -> None:
        """Refuse what is not modelled, where it is used."""
        is_open = isinstance(value, Symbol) and (value.may_be_none or keyword not in UNMODELLED_ARGUMENTS)
        if keyword in IMMATERIAL or value is None:
            return
        if keyword == "allowed_worker_cores":
            self.unread.append(keyword)
        elif is_open:
            self.assumed.append(f"{keyword}={short(value)} is taken to change nothing, since it is not modelled.")
        elif keyword == "output_tile":
            if _flattened(value)[:2] != [32, 32]:
                raise InputError("a tile other than 32x32 is not modelled")
        elif value != 1 if keyword == "chunks" else _is_used(keyword, value):
            raise InputError(f"{keyword} is not modelled")


def _is_used(keyword: str, value: Any) -> bool:
    is_empty_list = isinstance(value, Call) and value.name == "dict" and not value.keywords  # printed as {}
    return keyword in ("sub_device_id", "fused_ternary_scalar") or (bool(value) and not is_empty_list)


def memory_of(text: str, what: str) -> Memory:
    """The memory named as in `L1_MEMORY_CONFIG`, `BLOCK_SHARDED_L1` or the profiler's `DEV_0_L1_WIDTH_SHARDED`."""
    words = re.findall(r"[A-Z0-9]+", text.upper())
    layout = next((word for word in words if word in ("HEIGHT", "WIDTH", "BLOCK", "ND", "BANK")), None)
    buffer = next((word for word in words if word in ("DRAM", "L1")), "L1" if layout else None)
    if buffer is None and "INTERLEAVED" not in words:
        raise InputError(f"{what} is {short(text)}; name a placement, such as ttnn.L1_MEMORY_CONFIG")
    spelling = f"{buffer or 'DRAM'}_{f'{layout}_sharded' if layout else 'interleaved'}".lower()
    if spelling not in set(Memory):
        raise InputError(f"{what} is {spelling}, which is not modelled")
    return Memory(spelling)


def short(value: Any) -> str:
    if isinstance(value, tuple):  # names can double its length at each level
        return f"({', '.join('(...)' if isinstance(each, tuple) else short(each) for each in value[:4])})"
    text = " ".join((hex(value) if isinstance(value, int) and abs(value) > 2**64 else repr(value)).split())
    return text if len(text) <= 50 else text[:47] + "..."


def _word(value: Any) -> str | None:
    """`HiFi2` of `ttnn.MathFidelity.HiFi2` or `"HiFi2"`. A variable's name says nothing of its value."""
    if isinstance(value, Symbol) and (constant := _CONSTANT.fullmatch(value.text)):
        return constant[1]
    return value if isinstance(value, str) else None


def _number(value: Any, keyword: str) -> int:
    is_number = isinstance(value, int | float) and 0 <= value < 10**12 and value == int(value)
    if not is_number and not (isinstance(value, str) and re.fullmatch("[0-9]{1,12}", value)):
        raise InputError(f"{keyword} is {short(value)}; use a whole number of tiles or cores")
    return int(value)


def _sides(value: Any, keyword: str) -> tuple[Any, ...]:
    try:
        sides = pair(value)
    except TypeError:
        sides = (value, value) if isinstance(value, Symbol | Call) else ()
    if len(sides) != 2:
        raise InputError(f"{keyword} is {short(value)}; write a grid, such as (8, 7)")
    return sides


def _flattened(value: Any, depth: int = 4) -> list[Any]:
    """The values within tuples, and within the calls that only wrap an activation or a tile."""
    if isinstance(value, Call) and re.fullmatch(r"\w*UnaryWithParam|Tile|dict|_|vector|make_optional", value.name):
        value = (*value.positional, *value.keywords.values())
    if not isinstance(value, tuple) or not depth:
        return [value]
    return [leaf for each in value[:4] for leaf in _flattened(each, depth - 1)]
