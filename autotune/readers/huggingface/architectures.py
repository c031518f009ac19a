"""From a Hugging Face `config.json` to the towers of its model."""

import difflib
import json
import re
import reprlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct

from autotune.readers.huggingface.derived_types import DERIVED_TYPES
from autotune.readers.huggingface.facts import Facts, ModelType, TowerEntry, checked, fitted_types, read_facts
from autotune.readers.huggingface.traits import LayerTraits, read_traits
from autotune.support.files import read_text
from cost_models.errors import InputError

MAX_CONFIG_BYTES = 16 * 2**20  # a classifier's labels are in there too
TEXT, VISION = "text_config", "vision_config"

_NOT_TOWERS = ("quantization_config", "per_layer_config", "generation_config")
_DRAFT_LAYERS = ("num_nextn_predict_layers", "mtp_num_hidden_layers", "num_mtp_layers")  # transformers builds none
_TASK_HEAD = re.compile(r"\b\w{1,60}For(?:Masked\w+|PreTraining|\w+Classification|QuestionAnswering|MultipleChoice)\b")
_ANY_TEXT = TowerEntry(type="", is_open=True, absent={})
# The names that published configs have, for types that transformers reads under another
_RENAMED = {"kimi_k2": "deepseek_v3", "exaone4_5_text": "exaone4"}
_POSITIONS_FOLLOW_PADDING = (
    *("roberta", "roberta-prelayernorm", "xlm-roberta", "xlm-roberta-xl"),
    *("camembert", "data2vec-text", "mpnet", "bridgetower_text_model"),
)

Sections = dict[str, tuple[str, Mapping[str, Any]]]  # the type and the keys of each tower, by its key in the config


class _Padding(Struct):
    """The token whose number comes just before the first position."""

    pad_token_id: int = 1


class Tower(NamedTuple):
    """One stack of layers of a model."""

    model_type: str
    pattern: str
    facts: Facts
    traits: LayerTraits


class Architecture(NamedTuple):
    """The towers of a model, and what its user should know of how they were read."""

    towers: tuple[Tower, ...]  # the language model comes first
    notes: tuple[str, ...]


def model_types() -> Mapping[str, ModelType]:
    return {**fitted_types(), **{name: each.row for name, each in DERIVED_TYPES.items()}}


def read_architecture(path: Path, *, model_type: str | None = None) -> Architecture:
    text = read_text(path, max_bytes=MAX_CONFIG_BYTES)
    try:
        return architecture_of(json.loads(text), model_types(), model_type=model_type)
    except json.JSONDecodeError as error:
        raise InputError(f"model config {path} is not plain JSON ({error}); give the file as it is published") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"model config {path}: {error}") from None


def architecture_of(config: object, types: Mapping[str, ModelType], *, model_type: str | None = None) -> Architecture:
    """`model_type` stands in for the config's own type or, if it has one tower and the config more, its text's."""
    if not isinstance(config, dict) or not (model_type or _own_type(config)):
        raise InputError(
            "it has no model_type; give the config.json of a Hugging Face model or of a diffusers transformer, "
            "or name its type with --model-type"
        )
    sections, left_out = _tower_sections(config, types, model_type)
    towers, notes = [], []
    for key, (name, section) in sections.items():
        tower, assumed = _tower(name, section, types)
        towers.append(tower)
        left_out += [f"{key.removesuffix('_config')} {part}".strip() for part in types[name].get("left_out", ())]
        if any(section.get(draft_key) for draft_key in _DRAFT_LAYERS):
            left_out.append("the layers that predict further tokens")
        if key and config.get(key) is None and section is not config:
            notes.append(f"The config has no {key}, so that of transformers' own example model stands in.")
        elif assumed:
            sizes = ", ".join(f"{size_key} {value}" for size_key, value in assumed.items())
            notes.append(f"The config leaves out what transformers defaults to for {name}: {sizes}.")
        if model_type and key != VISION:
            notes.append(_read_as(name, section, types))
    left_out += [key for key in config if _is_tower(key, config[key]) and key not in sections]
    if head := _TASK_HEAD.search(str(config.get("architectures"))):
        left_out.append(f"the head of {head[0]}")
    if left_out:
        notes.append(f"Left out, where the model has them: {', '.join(left_out)}.")
    if config.get("quantization_config"):
        notes.append("quantization_config is not read: give formats as flags or with --deployment.")
    return Architecture(tuple(towers), tuple(notes))


def _tower_sections(
    config: Mapping[str, Any], types: Mapping[str, ModelType], model_type: str | None
) -> tuple[Sections, list[str]]:
    """The towers to read, and the parts between them that are left out."""
    name = _spelled(model_type or _own_type(config), types)
    if model_type and name not in types:
        raise InputError(f"--model-type is {reprlib.repr(model_type)}, {_unknown(name, types)}")
    entry = types.get(name, {})
    text_type = None
    if "parts" not in entry:
        if not isinstance(config.get(TEXT), dict):
            return {"": (name, config)}, []
        wrapper = types.get(_spelled(_own_type(config), types), {})  # a known one keeps its other towers
        entry = wrapper if "parts" in wrapper else {"parts": {TEXT: _ANY_TEXT}}
        text_type = model_type
    return _sections(entry, config, types, text_type), list(entry.get("left_out", ()))


def _tower(name: str, section: Mapping[str, Any], types: Mapping[str, ModelType]) -> tuple[Tower, dict[str, Any]]:
    """The tower of that type, and the sizes that its section leaves to the type's defaults."""
    if "pattern" not in types.get(name, {}):
        raise InputError(
            f"the type {reprlib.repr(name)} is {_unknown(name, types)}. If it is built like a known type, name "
            "that with --model-type; or else record the model's matmuls with `autotune capture`"
        )
    facts, assumed = read_facts(types[name], section)
    facts = _completed(facts, name, section)
    return Tower(name, types[name]["pattern"], facts, read_traits(name, section, facts)), assumed


def _completed(facts: Facts, name: str, config: Mapping[str, Any]) -> Facts:
    """The facts, with those that transformers works out from others."""
    if name in DERIVED_TYPES:
        return DERIVED_TYPES[name].complete(facts, config)
    if name in _POSITIONS_FOLLOW_PADDING and config.get("max_position_embeddings"):
        return replace(facts, positions=max(facts.positions - checked(config, _Padding).pad_token_id - 1, 1))
    return facts


def _own_type(config: Mapping[str, Any]) -> str:
    return str(config.get("model_type") or config.get("_class_name") or "")


def _spelled(name: str, types: Mapping[str, ModelType]) -> str:
    spelling = _RENAMED.get(name.strip().lower(), name.strip().lower())
    return next((known for known in types if known.lower() == spelling), name)


def _unknown(name: str, types: Mapping[str, ModelType]) -> str:
    close = difflib.get_close_matches(name[:100], types, n=3)
    return f"not one of the {len(types)} known types" + (f" (similar names: {', '.join(close)})" if close else "")


def _is_tower(key: str, section: object) -> bool:
    return key.endswith("_config") and isinstance(section, dict) and key not in _NOT_TOWERS


def _sections(
    entry: ModelType, config: Mapping[str, Any], types: Mapping[str, ModelType], text_type: str | None
) -> Sections:
    """The sections of a model with several towers. A vision tower that cannot be read is dropped."""
    sections: Sections = {}
    for key, part in entry["parts"].items():
        absent = config if key == TEXT and entry.get("is_flat") else part["absent"]
        section = absent if config.get(key) is None else config[key]
        if not isinstance(section, dict):
            raise InputError(f"{key} is {reprlib.repr(section)}; it should hold the sizes of a tower")
        own = _own_type(section) if part["is_open"] else ""
        name = _spelled((text_type if key == TEXT else None) or own or part["type"] or _own_type(config), types)
        if "parts" in types.get(name, {}):  # the section has its whole model's type
            name = types[name]["parts"].get(key, part)["type"]
        if key == TEXT or _is_readable_vision(types.get(name, {}), section):
            sections[key] = (name, section)
    return sections


def _is_readable_vision(entry: ModelType, section: Mapping[str, Any]) -> bool:
    is_usual = all(section.get(key, value) == value for key, value in entry.get("fixed", {}).items())
    return entry.get("pattern") == "vision" and is_usual


def _read_as(name: str, config: Mapping[str, Any], types: Mapping[str, ModelType]) -> str:
    """Sizes that other types read, and this one does not, are a sign that the model is built otherwise."""
    read = {*types[name]["keys"].values(), *types[name].get("aliases", ())}
    sizes = {key for entry in types.values() for key in entry.get("keys", {}).values()}
    unread = [key for key in config if key in sizes - read and config[key]]
    return f"Read as {name}, on your word." + (f" That type does not use {', '.join(unread)}." if unread else "")
