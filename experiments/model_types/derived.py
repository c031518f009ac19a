"""Holding the types whose rows are written out against the library, on configs that take each of their rules."""

from collections import Counter
from typing import Any

from autotune.readers.huggingface.architectures import architecture_of, model_types
from autotune.readers.huggingface.derived_types import DERIVED_TYPES
from experiments.model_types.catalogue import reference_of
from experiments.model_types.fitting import pattern_weights
from experiments.model_types.reference import WeightShape, fused, weights_of

_SMALL = {"num_hidden_layers": 12, "hidden_size": 704, "vocab_size": 1000, "num_attention_heads": 8}
_MIXTURE = {"n_routed_experts": 16, "moe_intermediate_size": 352, "q_lora_rank": 224, "n_shared_experts": 2}
_INDEXER = {"index_n_heads": 6, "index_head_dim": 96}
_LATENT = (
    _MIXTURE | {"first_k_dense_replace": 2, "attention_bias": True, "kv_lora_rank": 160, "v_head_dim": 112},
    {"mlp_layer_types": ["sparse", "dense", "dense"] * 4, "qk_nope_head_dim": 80, "intermediate_size": 1120},
)
_GEMMA = (
    {"num_kv_shared_layers": 5, "use_double_wide_mlp": True, "global_head_dim": 384, "num_global_key_value_heads": 1},
    {
        "attention_k_eq_v": True,
        "num_global_key_value_heads": 1,
        "layer_types": ["full_attention", "sliding_attention"] * 6,
    },
)
_GEMMA_MIXTURE = {"enable_moe_block": True, "num_experts": 8, "top_k_experts": 2, "moe_intermediate_size": 352}
CHANGES: dict[str, tuple[dict[str, Any], ...]] = {
    "glm4_moe_lite": (*_LATENT, {"q_lora_rank": None}),
    "deepseek_v32": (*_LATENT, _INDEXER),
    "glm_moe_dsa": (*_LATENT, _INDEXER | {"index_topk_freq": 3}, {"index_topk_pattern": "FSS" * 4}),
    "deepseek_v4": (_MIXTURE | _INDEXER | {"hc_mult": 2, "o_groups": 4}, {"compress_ratios": [0, 4, 128, 4] * 3}),
    "gemma4_text": (*_GEMMA, _GEMMA_MIXTURE | {"hidden_size_per_layer_input": 0}),
    "gemma4_unified_text": _GEMMA,
}


def agrees(name: str) -> bool:
    """Whether the weights are the library's, for each config as it is written and as the library saves it."""
    if "parts" in DERIVED_TYPES[name].row:
        return True  # only its text is read, which is a type of its own
    reference, differences = reference_of(name), []
    for config in ({}, *(_SMALL | changes for changes in CHANGES[name])):
        theirs = _their_weights(reference.model(config))
        for written in (config, reference.saved(config)):
            tower = architecture_of(written | {"model_type": name}, model_types()).towers[0]
            if (ours := pattern_weights(tower.pattern, tower.facts)) != theirs:
                differences.append(f"ours {dict(ours - theirs)}, theirs {dict(theirs - ours)}")
    print(f"{name}: {differences[0] if differences else 'decoder'}", flush=True)
    return not differences


def _their_weights(model: Any) -> Counter[WeightShape]:
    """A grouped projection is a weight for each group, and a bare matrix that is multiplied is a weight too."""
    modules, found = dict(model.named_modules()), Counter[WeightShape]()
    for name, weight in fused(weights_of(model)):
        if not weight.n:
            found[WeightShape(*model.get_parameter(name).shape[::-1], False)] += 1
        else:
            groups = getattr(modules.get(name), "n_groups", 1)
            found[weight._replace(n=weight.n // groups)] += groups
    return found
