"""One block of each of pi0.5's three towers, from tt-symbiote, with weights of zeros. It is written for a p150."""

import os
from types import SimpleNamespace

os.environ["MESH_DEVICE"] = "P150"

import torch
import ttnn
from tt_symbiote import set_device
from tt_symbiote.models.pi05.configuration_pi05 import GemmaConfig, SigLIPConfig
from tt_symbiote.models.pi05.modeling_pi05_common import precompute_freqs_cis_meta
from tt_symbiote.models.pi05.modeling_pi05_gemma import TTNNPi05AdaRMSGemmaBlock, TTNNPi05GemmaBlock
from tt_symbiote.models.pi05.modeling_pi05_siglip import TTNNPi05SigLIPBlock

IMAGE_TOKENS, PREFIX_TOKENS, ACTION_TOKENS = 256, 288, 64
device = ttnn.open_mesh_device(ttnn.MeshShape(1, 1), l1_small_size=24576)


def zeros(**shapes):
    return {name: torch.zeros(shape) for name, shape in shapes.items()}


def activation(*shape):
    return ttnn.from_torch(torch.zeros(shape), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT, device=device)


def loaded(kind, config, attention, mlp, others):
    weights = SimpleNamespace(attention=SimpleNamespace(**attention), mlp=SimpleNamespace(**mlp), **others)
    block = kind.from_torch(weights, config)
    set_device(block, device)
    return block


def siglip(config):
    width, inner = config.hidden_size, config.intermediate_size
    attention = {f"{name}_proj": torch.zeros(width, width) for name in ("q", "k", "v", "out")}
    attention |= zeros(q_bias=width, k_bias=width, v_bias=width, out_bias=width)
    mlp = zeros(fc1_weight=(inner, width), fc1_bias=inner, fc2_weight=(width, inner), fc2_bias=width)
    norms = zeros(ln1_weight=width, ln1_bias=width, ln2_weight=width, ln2_bias=width)
    return loaded(TTNNPi05SigLIPBlock, config, attention, mlp, norms)


def gemma(kind, config):
    width, inner, head, heads = config.width, config.mlp_dim, config.head_dim, config.num_heads * config.head_dim
    attention = zeros(q_proj=(heads, width), k_proj=(head, width), v_proj=(head, width), o_proj=(width, heads))
    mlp = zeros(gate_proj=(inner, width), up_proj=(inner, width), down_proj=(width, inner))
    norms = zeros(input_layernorm_weight=width, post_attention_layernorm_weight=width)
    norms |= zeros(pre_attn_mod_weight=(3 * width, width), pre_ffw_mod_weight=(3 * width, width))
    return loaded(kind, config, attention, mlp, norms)


vision = siglip(SigLIPConfig())
language = gemma(TTNNPi05GemmaBlock, GemmaConfig.gemma_2b())
expert = gemma(TTNNPi05AdaRMSGemmaBlock, GemmaConfig.gemma_300m())
prefix_rope, action_rope = (precompute_freqs_cis_meta(256, tokens, device) for tokens in (PREFIX_TOKENS, ACTION_TOKENS))

vision.forward(activation(1, IMAGE_TOKENS, 1152))
_, cache = language.forward(activation(1, PREFIX_TOKENS, 2048), *prefix_rope, use_cache=True)
expert.forward(activation(1, ACTION_TOKENS, 1024), *action_rope, activation(1, 1024), past_key_value=cache)
