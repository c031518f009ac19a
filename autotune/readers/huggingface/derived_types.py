"""Model types whose layers differ from one another, by rules that their config's own code works out.

The table of types is fitted to transformers key by key, which cannot find such rules. So these rows are written out,
and `experiments/model_types` holds them against the library all the same.
"""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Annotated, Any, Literal, NamedTuple

from msgspec import Meta, Struct

from autotune.readers.huggingface.facts import AttentionVariant, Count, Facts, ModelType, Size, TowerEntry, checked

Config = Mapping[str, Any]
SLIDING, FULL = "sliding_attention", "full_attention"
_GEMMA_PERIOD = 6  # every sixth layer sees everything
_COMPRESSED = {0: SLIDING, 4: "compressed_sparse_attention", 128: "heavily_compressed_attention"}  # by their ratio


class DerivedType(NamedTuple):
    """A type's row, and what completes the facts that the row reads."""

    row: ModelType
    complete: Callable[[Facts, Config], Facts] = lambda facts, config: facts


def _row(sizes: Mapping[str, tuple[str, Any]], **constants: Any) -> ModelType:
    """`sizes` has each fact's key and its default."""
    keys = {fact: key for fact, (key, _) in sizes.items()}
    defaults = dict(sizes.values())
    aliases = {"num_local_experts": "n_routed_experts"} if "n_routed_experts" in defaults else {}
    return ModelType(
        pattern="decoder", keys=keys, defaults=defaults, aliases=aliases, constants={"gated": True, **constants}
    )


def _decoder(hidden: int, layers: int, heads: int, vocabulary: int, positions: int) -> dict[str, tuple[str, Any]]:
    return {
        "hidden": ("hidden_size", hidden),
        "layers": ("num_hidden_layers", layers),
        "heads": ("num_attention_heads", heads),
        "vocabulary": ("vocab_size", vocabulary),
        "positions": ("max_position_embeddings", positions),
    }


def _mixture(experts: int, active: int, width: int) -> dict[str, tuple[str, Any]]:
    return {
        "activation": ("hidden_act", "silu"),
        "experts": ("n_routed_experts", experts),
        "experts_per_token": ("num_experts_per_tok", active),
        "expert_intermediate": ("moe_intermediate_size", width),
    }


def _latent(query_rank: int, key_size: int, value_size: int, dense_width: int) -> dict[str, tuple[str, Any]]:
    return {
        "query_rank": ("q_lora_rank", query_rank),
        "kv_rank": ("kv_lora_rank", 512),
        "rotary_size": ("qk_rope_head_dim", 64),
        "key_size": ("qk_nope_head_dim", key_size),
        "value_size": ("v_head_dim", value_size),
        "qkv_bias": ("attention_bias", False),
        "out_bias": ("attention_bias", False),
        "intermediate": ("intermediate_size", dense_width),
        "shared_experts": ("n_shared_experts", 1),
        "mlp_kinds": ("mlp_layer_types", None),
    }


def _indexer(heads: int) -> dict[str, tuple[str, Any]]:
    return {"index_heads": ("index_n_heads", heads), "index_size": ("index_head_dim", 128)}


class _IndexerKeys(Struct):
    """Which layers run an indexer of their own, where the others reuse its choice."""

    indexer_types: list[Literal["full", "shared"]] | None = None
    index_topk_pattern: Annotated[str, Meta(pattern="^[FS]*$")] | list[Literal["full", "shared"]] | None = None
    index_topk_freq: int = 1
    index_skip_topk_offset: int = 2


def _with_every_indexer(facts: Facts, _config: Config) -> Facts:
    return replace(facts, indexed_layers=facts.layers)


def _with_shared_indexers(facts: Facts, config: Config) -> Facts:
    keys = checked(config, _IndexerKeys)
    if kinds := keys.indexer_types or keys.index_topk_pattern:
        return replace(facts, indexed_layers=sum(kind in ("full", "F") for kind in kinds[: facts.layers]))
    period = max(keys.index_topk_freq, 1)
    offset = keys.index_skip_topk_offset
    return replace(facts, indexed_layers=sum(max(at - offset + 1, 0) % period == 0 for at in range(facts.layers)))


class _CompressionKeys(Struct):
    """Which layers compress their keys and values, and how far."""

    layer_types: (
        list[Literal["sliding_attention", "compressed_sparse_attention", "heavily_compressed_attention"]] | None
    ) = None
    compress_ratios: list[Literal[0, 4, 128]] | None = None


def _with_compression(facts: Facts, config: Config) -> Facts:
    keys = checked(config, _CompressionKeys)
    usual = [4 if at > 1 and at % 2 else 128 for at in range(facts.layers)]
    kinds = [*(keys.layer_types or (_COMPRESSED[ratio] for ratio in keys.compress_ratios or usual))][: facts.layers]
    return replace(facts, indexed_layers=kinds.count(_COMPRESSED[4]), compressed_layers=kinds.count(_COMPRESSED[128]))


class _HeadSizes(Struct):
    """What one layer has in place of the model's sizes."""

    head_dim: Size | None = None
    num_key_value_heads: Size | None = None


class _GemmaKeys(Struct):
    """What makes Gemma 4's layers differ."""

    layer_types: list[Literal["sliding_attention", "full_attention"]] | None = None
    per_layer_config: dict[Annotated[str, Meta(pattern="^[0-9]{1,5}$")], _HeadSizes] | None = None
    global_head_dim: Size = 512
    num_global_key_value_heads: Size | None = None
    attention_k_eq_v: bool = False
    num_kv_shared_layers: Count = 0
    use_double_wide_mlp: bool = False
    enable_moe_block: bool = False


def _with_gemma_layers(facts: Facts, config: Config) -> Facts:
    """The last layers may reuse earlier keys and values. Layers that see everything may use their keys as values."""
    keys = checked(config, _GemmaKeys)
    listed = [*(keys.layer_types or ())][: facts.layers]
    kinds = [*listed, *(SLIDING if (at + 1) % _GEMMA_PERIOD else FULL for at in range(len(listed), facts.layers))]
    kinds[-1] = FULL
    of_full = _HeadSizes(keys.global_head_dim, keys.num_global_key_value_heads if keys.attention_k_eq_v else None)
    own_sizes = {at: of_full for at, kind in enumerate(kinds) if kind == FULL}
    if "per_layer_config" in config:
        own_sizes = {int(at): sizes for at, sizes in (keys.per_layer_config or {}).items()}
    variants: Counter[AttentionVariant] = Counter()
    for at, kind in enumerate(kinds):
        own = own_sizes.get(at, _HeadSizes())
        if at >= facts.layers - keys.num_kv_shared_layers:
            projections = 0  # it reuses an earlier layer's K and V
        else:
            projections = 1 if kind == FULL and keys.attention_k_eq_v else 2
        sizes = own.head_dim or facts.head_size, own.num_key_value_heads or facts.kv_heads
        variants[AttentionVariant(*sizes, projections, slides=kind == SLIDING)] += 1
    return replace(
        facts,
        attention_variants=tuple(variants.items()),
        wide_layers=min(keys.num_kv_shared_layers, facts.layers) if keys.use_double_wide_mlp else 0,
        experts=facts.experts if keys.enable_moe_block else 0,
    )


def _gemma(**sizes: tuple[str, Any]) -> DerivedType:
    usual = {
        "kv_heads": ("num_key_value_heads", 4),
        "head_size": ("head_dim", 256),
        "intermediate": ("intermediate_size", 9216),
        "activation": ("hidden_activation", "gelu_pytorch_tanh"),
        "qkv_bias": ("attention_bias", False),
        "out_bias": ("attention_bias", False),
    }
    row = _row(_decoder(2304, 30, 8, 262144, 131072) | usual | sizes, experts_beside_mlp=True)
    return DerivedType(row | ModelType(has_layer_configs=True), _with_gemma_layers)


def _wrapper(text_type: str) -> DerivedType:
    return DerivedType(ModelType(parts={"text_config": TowerEntry(type=text_type, is_open=False, absent={})}))


_THREE_DENSE_LAYERS = {"first_sparse_layer": ("first_k_dense_replace", 3)}
_DEEPSEEK_4 = {
    "head_size": ("head_dim", 512),
    "query_rank": ("q_lora_rank", 1024),
    "out_groups": ("o_groups", 8),
    "out_rank": ("o_lora_rank", 1024),
    "streams": ("hc_mult", 4),
}
DERIVED_TYPES = {
    "glm4_moe_lite": DerivedType(
        _row(
            _decoder(2048, 47, 20, 154880, 202752) | _mixture(64, 4, 1536) | _latent(768, 192, 256, 10240),
            first_sparse_layer=1,
        )
    ),
    "deepseek_v32": DerivedType(
        _row(
            _decoder(7168, 61, 128, 129280, 163840)
            | _mixture(256, 8, 2048)
            | _latent(1536, 128, 128, 18432)
            | _indexer(64)
            | _THREE_DENSE_LAYERS
        ),
        _with_every_indexer,
    ),
    "glm_moe_dsa": DerivedType(
        _row(
            _decoder(6144, 78, 64, 154880, 202752)
            | _mixture(256, 8, 2048)
            | _latent(2048, 192, 256, 12288)
            | _indexer(32)
            | _THREE_DENSE_LAYERS
        ),
        _with_shared_indexers,
    ),
    "deepseek_v4": DerivedType(
        _row(
            _decoder(4096, 43, 64, 129280, 1048576) | _mixture(256, 6, 2048) | _indexer(64) | _DEEPSEEK_4,
            shared_experts=1,
        ),
        _with_compression,
    ),
    "gemma4_text": _gemma(
        layer_input_size=("hidden_size_per_layer_input", 256),
        experts=("num_experts", None),
        experts_per_token=("top_k_experts", None),
        expert_intermediate=("moe_intermediate_size", None),
    ),
    "gemma4_unified_text": _gemma(),
    "gemma4": _wrapper("gemma4_text"),
    "gemma4_unified": _wrapper("gemma4_unified_text"),
}
