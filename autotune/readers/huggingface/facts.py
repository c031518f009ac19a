"""The sizes and switches of one stack of layers, and the table that says where each model type keeps them."""

import json
import reprlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib import resources
from typing import Annotated, Any, NamedTuple, TypeAlias, TypedDict, TypeVar, get_type_hints

import msgspec
from msgspec import Meta

from cost_models.errors import InputError
from cost_models.vocabulary import MAX_DIMENSION

MAX_LAYERS = 10_000
TABLE_FILE = "model_types.json"

# What a config may hold for a fact
Size: TypeAlias = Annotated[int, Meta(ge=1, le=MAX_DIMENSION)]
SizeOrNone: TypeAlias = Annotated[int, Meta(ge=0, le=MAX_DIMENSION)]
Depth: TypeAlias = Annotated[int, Meta(ge=1, le=MAX_LAYERS)]
Count: TypeAlias = Annotated[int, Meta(ge=0, le=MAX_LAYERS)]  # of layers, or the number of one
Places: TypeAlias = Annotated[tuple[Count, ...], Meta(max_length=MAX_LAYERS)]
Kinds: TypeAlias = Annotated[tuple[str, ...], Meta(max_length=MAX_LAYERS)]
Sides: TypeAlias = Annotated[tuple[Size, ...], Meta(min_length=2, max_length=3)]  # one number stands for a square
Checked = TypeVar("Checked")


class AttentionVariant(NamedTuple):
    """The attention of some of a model's layers."""

    head_size: int
    kv_heads: int
    projections: int  # of keys and values: 2, or 1 where they are the same, or 0 where an earlier layer's serve
    slides: bool


@dataclass(frozen=True, kw_only=True)
class Facts:
    """A size of 0 is absent, or follows from the others."""

    hidden: Size = 0
    layers: Depth = 0
    vocabulary: Size = 0
    positions: Size = 0  # the longest sequence
    head_width: Size = 0  # of what the logits are computed from
    head_bias: bool = False
    # Attention
    heads: Size = 0
    kv_heads: Size = 0
    head_size: Size = 0
    multi_query: bool = False  # one KV head whatever `kv_heads` says, unless `grouped_query`
    grouped_query: bool = False
    query_gate: bool = False  # Q is twice as wide, and its other half gates the result
    qkv_bias: bool = False
    out_bias: bool = False
    dense_attention: bool = False  # scores and context are two plain batched matmuls
    cross_layers: Places = ()  # attend to an image instead of the text
    # Latent attention
    query_rank: SizeOrNone = 0
    kv_rank: Size = 0
    rotary_size: Size = 0
    key_size: Size = 0  # without the rotary part
    value_size: Size = 0
    # Sparse and compressed attention
    index_heads: Size = 0
    index_size: Size = 0
    indexed_layers: Count = 0  # have an indexer of their own
    compressed_layers: Count = 0  # compress heavily, and have none
    out_groups: Size = 0
    out_rank: Size = 0
    streams: Size = 0  # residual ones, side by side
    # Layers that differ
    attention_variants: tuple[tuple[AttentionVariant, int], ...] = ()  # each with its number of layers
    wide_layers: Count = 0  # have an MLP of twice the width
    layer_input_size: SizeOrNone = 0  # of the embedding that each layer takes
    experts_beside_mlp: bool = False  # a layer has both
    # Linear attention (gated delta networks)
    attention_kinds: Kinds = ()
    full_attention_step: Size = 1  # serves where there are no `attention_kinds`
    linear_key_heads: Size = 0
    linear_value_heads: Size = 0
    linear_key_size: Size = 0
    linear_value_size: Size = 0
    fused_linear_attention: bool = False
    # MLP
    intermediate: Size = 0
    mlp_ratio: Annotated[float, Meta(gt=0, lt=MAX_DIMENSION)] = 4.0
    activation: str = ""  # as transformers spells it; empty where the type has one of its own
    gated: bool = False
    fused_gate_up: bool = False
    up_bias: bool = False
    down_bias: bool = False
    # Experts. The first of `mlp_kinds` and `sparse_layers` that is given replaces the three rules after them.
    experts: SizeOrNone = 0
    experts_per_token: Size = 0
    expert_intermediate: Size = 0
    expert_bias: bool = False
    router_bias: bool = False
    shared_experts: SizeOrNone = 0
    shared_intermediate: SizeOrNone = 0
    shared_gate: bool = False
    mlp_kinds: Kinds = ()
    sparse_layers: Places = ()
    first_sparse_layer: Count = 0
    sparse_step: Size = 1
    dense_layers: Places = ()
    # The decoder of an encoder-decoder, where it differs from the encoder
    decoder_layers: Depth = 0
    decoder_heads: Size = 0
    decoder_intermediate: Size = 0
    encoder_tokens: Size = 0  # where the model fixes them
    # Images
    image_size: Sides = ()
    patch_size: Sides = ()
    patch_frames: Size = 1
    channels: Size = 0
    patch_bias: bool = False
    class_tokens: Size = 0
    register_tokens: SizeOrNone = 0
    tokens_multiple: Size = 1  # each tile's tokens are padded to it
    tiles: Size = 1
    global_layers: Depth = 0  # more layers of the same sizes
    merge_side: Size = 0  # patches along each side of the square that becomes one token of the text
    merged_size: Size = 0
    merged_layers: Places = ()  # have a merger of their own
    # Diffusion
    single_layers: Count = 0
    out_channels: Size = 0
    text_size: Size = 0
    pooled_size: Size = 0
    time_size: Size = 256
    guidance: bool = False


class TowerEntry(TypedDict):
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
    parts: dict[str, TowerEntry]  # by the key of their section
    is_flat: bool  # with no `text_config`, the language model's keys stand at the top
    has_layer_configs: bool  # its `per_layer_config` is read


_KINDS = get_type_hints(Facts, include_extras=True)
_NULL_MEANS_NONE = ("kv_heads", "head_size", "query_rank", "shared_experts", "shared_intermediate", "layer_input_size")
_NEEDED_WITH = {"experts": "experts_per_token", "kv_rank": "value_size", "layers": "heads"}


@cache
def fitted_types() -> Mapping[str, ModelType]:
    table = resources.files(__package__).joinpath(TABLE_FILE).read_bytes()
    return msgspec.json.decode(table, type=dict[str, ModelType])


def read_facts(model_type: ModelType, config: Mapping[str, Any]) -> tuple[Facts, dict[str, Any]]:
    """The facts of `config`, and the sizes that it leaves to the type's defaults, by key."""
    aliases, defaults = model_type.get("aliases", {}), model_type.get("defaults", {})
    config = {**config, **{key: config[alias] for alias, key in aliases.items() if config.get(alias) is not None}}
    _require_known_layers(model_type, config)
    values = {fact: _parsed(fact, fact, value) for fact, value in model_type["constants"].items()}
    assumed = {}
    for fact, key in model_type["keys"].items():
        if config.get(key) is not None:
            values[fact] = _parsed(fact, key, config[key])
        elif key in config and (fact in _NULL_MEANS_NONE or _KINDS[fact] is bool):
            continue
        elif defaults.get(key) is not None:
            values[fact] = _parsed(fact, key, defaults[key])
            if type(values[fact]) is int and values[fact] > 1:
                assumed[key] = defaults[key]
    for fact, needed in _NEEDED_WITH.items():
        if values.get(fact) and not values.get(needed):
            raise InputError(f"it has no {model_type['keys'].get(needed, needed)}; add it")
    return Facts(**values), assumed


def _require_known_layers(model_type: ModelType, config: Mapping[str, Any]) -> None:
    """Refuse a config that asks for layers, or relies on defaults, which the type's pattern lacks."""
    same_layers = {} if model_type.get("has_layer_configs") else {"per_layer_config": None}
    for key, value in (same_layers | model_type.get("fixed", {})).items():
        if config.get(key) is not None and (config[key] or None) != (value or None):
            raise InputError(
                f"{key} is {reprlib.repr(config[key])}, and the layers are known only for {json.dumps(value)}; "
                "record the model's matmuls with `autotune capture`"
            )
    if missing := [key for key in model_type.get("required", ()) if config.get(key) is None]:
        raise InputError(f"it has no {missing[0]}; add it, or save the config again with transformers")


def checked(config: Mapping[str, Any], keys: type[Checked]) -> Checked:
    """The keys of a config that a struct names. A null counts as absent."""
    try:
        return msgspec.convert({key: value for key, value in config.items() if value is not None}, keys, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"{error}; give the file as it is published") from None


def _parsed(fact: str, key: str, value: Any) -> Any:
    given = [value, value] if _KINDS[fact] == Sides and not isinstance(value, list) else value
    try:
        parsed = msgspec.convert(given, _KINDS[fact], strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"{key} is {reprlib.repr(value)} ({error}); correct it") from None
    return parsed.strip().lower() if isinstance(parsed, str) else parsed
