"""What a config says of the ops between its matmuls. Every model type spells these keys alike."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from autotune.readers.huggingface.facts import Facts

_EVERY_OTHER_LAYER_SLIDES = ("gemma2", "gpt_oss")


class LayerTraits(NamedTuple):
    """The kind of a tower's norms, its positions and its sliding window."""

    has_rms_norm: bool
    has_rotary: bool
    window: int = 0
    sliding_share: float = 0  # of the layers with softmax attention


def read_traits(model_type: str, config: Mapping[str, Any], facts: Facts) -> LayerTraits:
    """Where the config is silent, a model with a gated MLP is taken to be built like Llama."""
    has_rms_norm = "rms_norm_eps" in config or (facts.gated and "layer_norm_eps" not in config)
    has_rotary = any(key.startswith(("rope_", "rotary_")) for key in config) or (facts.gated and bool(facts.kv_heads))
    window = config.get("sliding_window") or config.get("index_topk")  # an indexer lets as many tokens through
    if type(window) is not int or window < 1 or config.get("use_sliding_window") is False:
        return LayerTraits(has_rms_norm, has_rotary)
    return LayerTraits(has_rms_norm, has_rotary, window, _sliding_share(model_type, config))


def _sliding_share(model_type: str, config: Mapping[str, Any]) -> float:
    kinds, period = config.get("layer_types"), config.get("sliding_window_pattern")
    if "index_topk" in config:
        return 1
    if isinstance(kinds, list) and kinds:
        return kinds.count("sliding_attention") / max(len(kinds) - kinds.count("linear_attention"), 1)
    if type(period) is int and period > 0:
        return 1 - 1 / period
    return 0.5 if model_type in _EVERY_OTHER_LAYER_SLIDES else 1
