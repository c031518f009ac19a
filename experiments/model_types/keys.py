"""The config keys under which a fact may stand. Whether a type really reads one is found by trying."""

from typing import Any, NamedTuple


class Size(NamedTuple):
    """The keys that may hold a size, and the values that probe it."""

    keys: str
    small: Any  # in the small model that every probe starts from; None keeps the type's default
    other: Any  # in the probe that changes it


LAYERS = 4
_SIZES = {
    "hidden": Size("embed_dim hidden_size d_model n_embd dim emb_dim", 512, 704),
    "layers": Size("num_hidden_layers n_layer n_layers num_layers encoder_layers depth", LAYERS, LAYERS - 1),
    "heads": Size(
        "num_attention_heads n_head n_heads num_heads attention_heads encoder_attention_heads",
        4,
        8,
    ),
    "kv_heads": Size("num_key_value_heads num_kv_heads", 2, 1),
    "head_size": Size("head_dim d_kv attention_head_dim", 128, 64),
    "intermediate": Size(
        "intermediate_size n_inner ffn_dim ffn_hidden_size d_ff encoder_ffn_dim hidden_dim dff",
        1120,
        1312,
    ),
    "mlp_ratio": Size("mlp_ratio expansion_ratio", None, 3),
}
_TEXT = {
    "vocabulary": Size("vocab_size", 1000, 1100),
    "positions": Size("max_position_embeddings n_positions max_seq_len max_target_positions", None, 640),
}
_EXPERTS = {
    "experts": Size("num_experts num_local_experts n_routed_experts moe_num_experts", 16, 32),
    "experts_per_token": Size("num_experts_per_tok moe_k moe_topk", 2, 3),
    "expert_intermediate": Size("moe_intermediate_size", 352, 416),
    "shared_experts": Size("n_shared_experts num_shared_experts moe_num_shared_experts", 2, 3),
    "shared_intermediate": Size("shared_expert_intermediate_size shared_intermediate_size", 608, 672),
    "mlp_kinds": Size("mlp_layer_types", None, ["dense", "sparse", "dense", "dense"]),
    "sparse_layers": Size("moe_layers", None, [0, 2, 3]),
    "first_sparse_layer": Size("first_k_dense_replace moe_layer_start_index num_dense_layers", 1, 2),
    "sparse_step": Size("decoder_sparse_step interleave_moe_layer_step moe_layer_interval", None, 2),
    "dense_layers": Size("mlp_only_layers", None, [1]),
}
_DECODER = {
    "head_width": Size("word_embed_proj_dim", None, 256),
    "multi_query": Size("multi_query", None, False),
    "grouped_query": Size("new_decoder_architecture", None, True),
    "cross_layers": Size("cross_attention_layers", [1], [0, 2]),
    "query_rank": Size("q_lora_rank", 224, 288),
    "kv_rank": Size("kv_lora_rank", 160, 96),
    "rotary_size": Size("qk_rope_head_dim", 64, 32),
    "key_size": Size("qk_nope_head_dim", 80, 48),
    "value_size": Size("v_head_dim", 112, 176),
    "attention_kinds": Size("layer_types", None, ["full_attention"] * LAYERS),
    "full_attention_step": Size("full_attention_interval", None, 2),
    "linear_key_heads": Size("linear_num_key_heads", 3, 2),
    "linear_value_heads": Size("linear_num_value_heads", 6, 12),
    "linear_key_size": Size("linear_key_head_dim", 32, 64),
    "linear_value_size": Size("linear_value_head_dim", 48, 16),
}
_LLAMA_4 = {  # where the dense MLP has a key of its own, the usual key is the experts'
    "intermediate": Size(f"intermediate_size_mlp dense_intermediate_size {_SIZES['intermediate'].keys}", 1120, 1312),
    "expert_intermediate": Size("moe_intermediate_size intermediate_size", 352, 416),
}
_TARGET = {
    "decoder_layers": Size("decoder_layers num_decoder_layers", 2, 5),
    "decoder_heads": Size("decoder_attention_heads", 2, 8),
    "decoder_intermediate": Size("decoder_ffn_dim", 864, 928),
    "encoder_tokens": Size("max_source_positions", 24, 30),
}
_IMAGE = {
    "image_size": Size("image_size", 64, 96),
    "patch_size": Size("patch_size", 16, 8),
    "patch_frames": Size("temporal_patch_size", None, 3),
    "channels": Size("num_channels in_channels", None, 5),
    "register_tokens": Size("num_register_tokens", 3, 5),
    "tiles": Size("max_num_tiles", None, 2),
    "global_layers": Size("num_global_layers", 2, 3),
    "merge_side": Size("spatial_merge_size", None, 4),
    "merged_size": Size("out_hidden_size hidden_size", 896, 960),
    "merged_layers": Size("deepstack_visual_indexes", [1], [0, 2]),
}
_DIFFUSION = {
    **{fact: _SIZES[fact] for fact in ("layers", "heads", "intermediate")},
    "head_size": Size("attention_head_dim", 128, 64),
    "patch_size": Size("patch_size", None, None),
    "channels": Size("in_channels", 24, 40),
    "out_channels": Size("out_channels", 20, 28),
    "single_layers": Size("num_single_layers", 3, 5),
    "text_size": Size("joint_attention_dim text_dim", 320, 384),
    "pooled_size": Size("pooled_projection_dim", 96, 160),
    "time_size": Size("freq_dim", 192, 224),
    "guidance": Size("guidance_embeds", None, True),
}
SIZES = {
    "decoder": _SIZES | _TEXT | _EXPERTS | _DECODER | _LLAMA_4,
    "encoder": _SIZES | _TEXT,
    "encoder_decoder": _SIZES | _TEXT | _TARGET,
    "vision": _SIZES | _IMAGE,
    "joint_diffusion": _DIFFUSION,
    "cross_diffusion": _DIFFUSION,
}
ACTIVATION_KEYS = ("feed_forward_proj", "hidden_activation", "hidden_act", "activation_function", "activation")

# Facts that a type's code may settle, with the values to try. A switch may also follow any key that is one.
_ON = (True,)
_BLOCK = dict.fromkeys(("gated", "fused_gate_up", "qkv_bias", "out_bias", "up_bias", "down_bias"), _ON)
_MIXTURE = dict.fromkeys(("expert_bias", "router_bias", "shared_gate"), _ON) | {"shared_experts": (1,)}
CONSTANTS: dict[str, dict[str, tuple[Any, ...]]] = {
    "decoder": _BLOCK | _MIXTURE | dict.fromkeys(("head_bias", "query_gate", "fused_linear_attention"), _ON),
    "encoder": _BLOCK,
    "encoder_decoder": _BLOCK | {"head_bias": _ON},
    "vision": _BLOCK | {"patch_bias": _ON, "class_tokens": (1, 2), "tokens_multiple": (8,), "channels": (3,)},
    "joint_diffusion": _BLOCK,
    "cross_diffusion": _BLOCK,
}
