"""The sizes and switches of one stack of layers, and the table that says where each model type keeps them."""

import json
import reprlib
from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cache
from importlib import resources
from typing import Any, TypedDict

from cost_models.errors import InputError
from cost_models.vocabulary import MAX_DIMENSION, switch, whole_number

MAX_LAYERS = 10_000
TABLE_FILE = "model_types.json"


@dataclass(frozen=True, kw_only=True)
class Facts:
    """A size of 0 is absent, or follows from the others."""

    hidden: int = 0
    layers: int = 0
    vocabulary: int = 0
    positions: int = 0  # the longest sequence
    head_width: int = 0  # of what the logits are computed from
    head_bias: bool = False
    # Attention
    heads: int = 0
    kv_heads: int = 0
    head_size: int = 0
    multi_query: bool = False  # one KV head whatever `kv_heads` says, unless `grouped_query`
    grouped_query: bool = False
    query_gate: bool = False  # Q is twice as wide, and its other half gates the result
    qkv_bias: bool = False
    out_bias: bool = False
    dense_attention: bool = False  # scores and context are two plain batched matmuls
    cross_layers: tuple[int, ...] = ()  # attend to an image instead of the text
    # Latent attention
    query_rank: int = 0
    kv_rank: int = 0
    rotary_size: int = 0
    key_size: int = 0  # without the rotary part
    value_size: int = 0
    # Linear attention (gated delta networks)
    attention_kinds: tuple[str, ...] = ()
    full_attention_step: int = 1  # serves where there are no `attention_kinds`
    linear_key_heads: int = 0
    linear_value_heads: int = 0
    linear_key_size: int = 0
    linear_value_size: int = 0
    fused_linear_attention: bool = False
    # MLP
    intermediate: int = 0
    mlp_ratio: float = 4.0
    activation: str = ""  # as transformers spells it; empty where the type has one of its own
    gated: bool = False
    fused_gate_up: bool = False
    up_bias: bool = False
    down_bias: bool = False
    # Experts. The first of `mlp_kinds` and `sparse_layers` that is given replaces the three rules after them.
    experts: int = 0
    experts_per_token: int = 0
    expert_intermediate: int = 0
    expert_bias: bool = False
    router_bias: bool = False
    shared_experts: int = 0
    shared_intermediate: int = 0
    shared_gate: bool = False
    mlp_kinds: tuple[str, ...] = ()
    sparse_layers: tuple[int, ...] = ()
    first_sparse_layer: int = 0
    sparse_step: int = 1
    dense_layers: tuple[int, ...] = ()
    # The decoder of an encoder-decoder, where it differs from the encoder
    decoder_layers: int = 0
    decoder_heads: int = 0
    decoder_intermediate: int = 0
    encoder_tokens: int = 0  # where the model fixes them
    # Images
    image_size: tuple[int, ...] = ()
    patch_size: tuple[int, ...] = ()
    patch_frames: int = 1
    channels: int = 0
    patch_bias: bool = False
    class_tokens: int = 0
    register_tokens: int = 0
    tokens_multiple: int = 1  # each tile's tokens are padded to it
    tiles: int = 1
    global_layers: int = 0  # more layers of the same sizes
    merge_side: int = 0  # patches along each side of the square that becomes one token of the text
    merged_size: int = 0
    merged_layers: tuple[int, ...] = ()  # have a merger of their own
    # Diffusion
    single_layers: int = 0
    out_channels: int = 0
    text_size: int = 0
    pooled_size: int = 0
    time_size: int = 256
    guidance: bool = False


class Part(TypedDict):
    """A tower of a multimodal type."""

    type: str
    is_open: bool  # its own `model_type` may name another type
    absent: dict[str, Any]  # stands in for a section that the config omits


class ModelType(TypedDict, total=False):
    """A row of the table, which `experiments/model_types` generates from transformers and diffusers."""

    pattern: str
    keys: dict[str, str]  # for each fact that the config holds, its key
    constants: dict[str, Any]  # the facts that it does not
    defaults: dict[str, Any]  # by key
    aliases: dict[str, str]  # other spellings of those keys
    fixed: dict[str, Any]  # keys whose other values give layers that the pattern lacks
    required: list[str]  # keys whose default follows a rule that the pattern lacks
    left_out: list[str]
    parts: dict[str, Part]  # by the key of their section
    is_flat: bool  # with no `text_config`, the language model's keys stand at the top


_KINDS = {field.name: field.type for field in fields(Facts)}
_NULL_MEANS_NONE = ("kv_heads", "head_size", "query_rank", "shared_experts", "shared_intermediate")
_MAY_BE_ZERO = (*_NULL_MEANS_NONE[2:], "experts", "first_sparse_layer", "register_tokens", "single_layers")
_NEEDED_WITH = {"experts": "experts_per_token", "kv_rank": "value_size", "layers": "heads"}


@cache
def model_types() -> Mapping[str, ModelType]:
    table: dict[str, ModelType] = json.loads(resources.files(__package__).joinpath(TABLE_FILE).read_text("utf-8"))
    return table


def read_facts(model_type: ModelType, config: Mapping[str, Any]) -> tuple[Facts, dict[str, Any]]:
    """The facts of `config`, and the sizes that it leaves to the type's defaults, by key."""
    aliases, defaults = model_type.get("aliases", {}), model_type.get("defaults", {})
    config = {**config, **{key: config[alias] for alias, key in aliases.items() if config.get(alias) is not None}}
    for key, value in {"per_layer_config": None, **model_type.get("fixed", {})}.items():
        if config.get(key) is not None and (config[key] or None) != (value or None):
            raise InputError(
                f"{key} is {reprlib.repr(config[key])}, and the layers are known only for {json.dumps(value)}; "
                "record the model's matmuls with `autotune capture`"
            )
    if missing := [key for key in model_type.get("required", ()) if config.get(key) is None]:
        raise InputError(f"it has no {missing[0]}; add it, or save the config again with transformers")
    values, assumed = {fact: _parsed(fact, fact, value) for fact, value in model_type["constants"].items()}, {}
    for fact, key in model_type["keys"].items():
        if config.get(key) is not None:
            values[fact] = _parsed(fact, key, config[key])
        elif key in config and (fact in _NULL_MEANS_NONE or _KINDS[fact] is bool):
            continue
        elif defaults.get(key) is not None:
            values[fact] = _parsed(fact, key, defaults[key])
            if _KINDS[fact] is int and values[fact] > 1:
                assumed[key] = defaults[key]
    for fact, needed in _NEEDED_WITH.items():
        if values.get(fact) and not values.get(needed):
            raise InputError(f"it has no {model_type['keys'].get(needed, needed)}; add it")
    return Facts(**values), assumed


def _parsed(fact: str, key: str, value: Any) -> Any:
    kind = _KINDS[fact]
    if kind is bool:
        return switch(value, key)
    if kind is str:
        return str(value).strip().lower()
    if kind is float:
        if not isinstance(value, int | float) or not 0 < value < MAX_DIMENSION:
            raise InputError(f"{key} is {reprlib.repr(value)}; use a number above 0")
        return value
    if kind is int:
        return _whole(value, key, int(fact not in _MAY_BE_ZERO), MAX_LAYERS if "layers" in fact else MAX_DIMENSION)
    if fact.endswith("_size"):
        sides = value if isinstance(value, list) and len(value) in (2, 3) else [value] * 2
        return tuple(_whole(side, key, 1, MAX_DIMENSION) for side in sides)
    if not isinstance(value, list) or len(value) > MAX_LAYERS:
        raise InputError(f"{key} is {reprlib.repr(value)}; use a list of at most {MAX_LAYERS:,} entries")
    return tuple(str(entry) if kind == tuple[str, ...] else _whole(entry, key, 0, MAX_LAYERS) for entry in value)


def _whole(value: Any, key: str, low: int, high: int) -> int:
    return whole_number(int(value) if isinstance(value, float) and value.is_integer() else value, key, low, high)
