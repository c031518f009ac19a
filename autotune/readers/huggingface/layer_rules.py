"""A deployment file: TOML that sets columns for the layers that match a pattern, by phase."""

import difflib
import reprlib
import tomllib
from collections.abc import Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

from autotune.readers.huggingface.deployment import PhaseKind
from autotune.readers.huggingface.phases import ModelPhase
from autotune.support.files import read_text
from autotune.tables import columns
from autotune.tables.cells import parse_cell
from autotune.tables.sheets import fold
from cost_models.errors import InputError

MAX_RULES_BYTES = 2**20
MAX_PATTERNS = 1000
_COLUMNS = {column.name: column for column in columns.INPUT}


class LayerRule(NamedTuple):
    """Cells for the layers and phases that match some patterns."""

    place: str
    layers: tuple[str, ...]
    phases: tuple[str, ...]
    cells: dict[str, object]

    def holds_in(self, phase: ModelPhase) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in self.phases for name in (phase.stage, phase.name))


def names_layer(pattern: str, layer: str) -> bool:
    """A pattern may stand for any run of a name's dotted parts: `mlp` and `up` both name `mlp.up`."""
    return fnmatchcase(f".{layer}.", f"*.{pattern}.*")


def read_rules(path: Path) -> list[LayerRule]:
    """A file's rules in order: the columns at the top, which hold for every layer, and then each `[[layers]]`."""
    text = read_text(path, max_bytes=MAX_RULES_BYTES)
    try:
        document = {fold(key): value for key, value in tomllib.loads(text).items()}
        entries = document.pop("layers", [])
        entries = [entries] if isinstance(entries, dict) else entries
        if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
            raise InputError("start each rule with a line [[layers]], and name its layers with `match`")
        rules = [_rule("the top", document)] if document else []
        rules += [_rule(f"rule {number}", entry) for number, entry in enumerate(entries, 1)]
        if not rules:
            raise InputError('it is empty; add a rule, such as [[layers]] with match = "mlp" and b_dtype = "bfp8"')
        if sum(len(rule.layers) + len(rule.phases) for rule in rules) > MAX_PATTERNS:
            raise InputError(f"it has more than the limit of {MAX_PATTERNS:,} patterns")
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"deployment file {path} is not valid TOML: {error}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"deployment file {path}: {error}") from None
    return rules


def _rule(place: str, entry: Mapping[str, Any]) -> LayerRule:
    given = {fold(key): value for key, value in entry.items()}
    try:
        layers, phases = (_patterns(key, given.pop(key, "*")) for key in ("match", "phase"))
        for pattern in phases:
            if not any(fnmatchcase(stage, pattern.partition("_")[0]) for stage in PhaseKind):
                raise InputError(f"phase is {reprlib.repr(pattern)}; use one of {', '.join(PhaseKind)}")
        if not given:
            raise InputError("it sets no column; add one, or remove the rule")
        return LayerRule(place, layers, phases, {key: _cell(key, value) for key, value in given.items()})
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def _patterns(key: str, value: object) -> tuple[str, ...]:
    patterns = value if isinstance(value, list) else [value]
    if not patterns or not all(isinstance(pattern, str) and len(pattern) <= 200 for pattern in patterns):
        raise InputError(f"{key} is {reprlib.repr(value)}; use a short pattern in quotes, or a list of them")
    return tuple(str(pattern).strip().lower() for pattern in patterns)


def _cell(key: str, value: object) -> object:
    if key not in _COLUMNS:
        close = difflib.get_close_matches(key[:100], [*_COLUMNS, "match", "phase", "layers"], n=1)
        advice = f"did you mean {close[0]}?" if close else "sizes and chips are flags of `sweep`"
        raise InputError(f"{reprlib.repr(key)} is no column; {advice}")
    if isinstance(value, dict) or (isinstance(value, list) and not hasattr(_COLUMNS[key].kind, "parse")):
        raise InputError(f"{key} holds {reprlib.repr(value)} where one value belongs")
    return parse_cell(_COLUMNS[key], value)
