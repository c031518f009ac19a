"""What a Hugging Face `config.json` says of a transformer, under one set of names."""

import json
import reprlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from autotune.support.files import read_text
from cost_models.errors import InputError
from cost_models.vocabulary import MAX_DIMENSION, Activation, switch, whole_number

MAX_CONFIG_BYTES = 16 * 2**20  # a classifier's labels are in there too
MAX_LAYERS = 10_000

# A saved config may leave out whatever equals its class's default. These are the defaults of transformers 5.27.
_SIZES = (
    "hidden_size",
    "intermediate_size",
    "num_hidden_layers",
    "num_attention_heads",
    "num_key_value_heads",
    "head_dim",
    "vocab_size",
    "max_position_embeddings",
)
_DEFAULT_SIZES = {
    "llama": (4096, 11008, 32, 32, None, None, 32000, 2048),
    "mistral": (4096, 14336, 32, 32, 8, None, 32000, 131072),
    "mixtral": (4096, 14336, 32, 32, 8, None, 32000, 131072),
    "qwen2": (4096, 22016, 32, 32, 32, None, 151936, 32768),
    "qwen3": (4096, 22016, 32, 32, 32, 128, 151936, 32768),
    "qwen2_moe": (2048, 5632, 24, 16, 16, None, 151936, 32768),
    "qwen3_moe": (2048, 6144, 24, 32, 4, None, 151936, 32768),
    "gemma": (3072, 24576, 28, 16, 16, 256, 256000, 8192),
    "gemma2": (2304, 9216, 26, 8, 4, 256, 256000, 8192),
    "gemma3_text": (2304, 9216, 26, 8, 4, 256, 262208, 131072),
    "gpt2": (768, None, 12, 12, None, None, 50257, 1024),
    "bert": (768, 3072, 12, 12, None, None, 30522, 512),
    "vit": (768, 3072, 12, 12, None, None, None, None),
}
_GELU = {"hidden_act": "gelu"}
_OTHER_DEFAULTS: dict[str, dict[str, Any]] = {
    "mixtral": {"num_experts": 8, "num_experts_per_tok": 2},
    "qwen2": {"qkv_bias": True},
    "qwen2_moe": {
        "num_experts": 60,
        "num_experts_per_tok": 4,
        "qkv_bias": True,
        "moe_intermediate_size": 1408,
        "shared_expert_intermediate_size": 5632,
    },
    "qwen3_moe": {"num_experts": 128, "num_experts_per_tok": 8, "moe_intermediate_size": 768},
    **dict.fromkeys(("gemma", "gemma2", "gemma3_text"), _GELU),
    **dict.fromkeys(("gpt2", "bert"), _GELU | {"attention_bias": True, "mlp_bias": True}),
    "vit": _GELU | {"attention_bias": True, "mlp_bias": True, "image_size": 224, "patch_size": 16, "num_channels": 3},
}
_BUILT_LIKE = {
    **dict.fromkeys(("qwen2_vl", "qwen2_vl_text", "qwen2_5_vl", "qwen2_5_vl_text"), "qwen2"),
    "qwen3_vl_text": "qwen3",
    "roberta": "bert",
    "xlm-roberta": "bert",
}
_OTHER_NAMES = {
    "n_embd": "hidden_size",
    "n_inner": "intermediate_size",
    "n_layer": "num_hidden_layers",
    "n_head": "num_attention_heads",
    "n_positions": "max_position_embeddings",
    "activation_function": "hidden_act",
    "hidden_activation": "hidden_act",
    "num_local_experts": "num_experts",
}
_ACTIVATIONS = {
    **dict.fromkeys(("silu", "swish"), Activation.SILU),
    # ttnn's approximate GELU is far coarser than the tanh form, so that form gets the exact one.
    **dict.fromkeys(("gelu", "gelu_new", "gelu_fast", "gelu_python", "gelu_pytorch_tanh"), Activation.GELU),
    "relu": Activation.RELU,
}


@dataclass(frozen=True, kw_only=True)
class Experts:
    total: int
    per_token: int
    intermediate: int
    shared_intermediate: int  # 0: no shared expert
    layers: int  # the other layers have a dense MLP


@dataclass(frozen=True, kw_only=True)
class Architecture:
    model_type: str
    hidden: int
    intermediate: int
    layers: int
    heads: int
    kv_heads: int
    head_size: int
    vocabulary: int
    positions: int  # ViT: its patches and the class token
    patch_values: int  # ViT: the values in one patch
    activation: Activation
    qkv_bias: bool
    out_bias: bool
    mlp_bias: bool
    experts: Experts | None
    notes: tuple[str, ...]

    @property
    def is_encoder(self) -> bool:
        return self.model_type in ("bert", "vit")

    @property
    def is_gated(self) -> bool:
        return not self.is_encoder and self.model_type != "gpt2"


def read_architecture(path: Path) -> Architecture:
    text = read_text(path, max_bytes=MAX_CONFIG_BYTES)
    try:
        return _architecture(json.loads(text))
    except (ValueError, RecursionError) as error:
        raise InputError(f"model config {path}: {error}") from None


def _architecture(document: object) -> Architecture:
    model_type, config, notes = _settled(document)
    hidden, heads = _size(config, "hidden_size"), _size(config, "num_attention_heads")
    layers = whole_number(_size(config, "num_hidden_layers"), "num_hidden_layers", 1, MAX_LAYERS)
    intermediate = _size(config, "intermediate_size", 4 * hidden)
    activation = _ACTIVATIONS.get(str(config["hidden_act"]).lower(), Activation.NONE)
    if activation is Activation.NONE:
        notes.append(f"The activation {reprlib.repr(config['hidden_act'])} is not fused: apply it after the matmul.")
    patches, patch_values = _patches(config) if model_type == "vit" else (0, 0)
    out_bias = switch(config.get("attention_bias", False), "attention_bias")
    return Architecture(
        model_type=model_type,
        hidden=hidden,
        intermediate=intermediate,
        layers=layers,
        heads=heads,
        kv_heads=_size(config, "num_key_value_heads", heads),
        head_size=_size(config, "head_dim", hidden // heads),
        vocabulary=0 if patches else _size(config, "vocab_size"),
        positions=patches + 1 if patches else _size(config, "max_position_embeddings"),
        patch_values=patch_values,
        activation=activation,
        qkv_bias=switch(config.get("qkv_bias", out_bias), "qkv_bias"),
        out_bias=out_bias,
        mlp_bias=switch(config.get("mlp_bias", False), "mlp_bias"),
        experts=_experts(config, layers, intermediate) if config.get("num_experts") else None,
        notes=tuple(notes),
    )


def _settled(document: object) -> tuple[str, dict[str, Any], list[str]]:
    """The model's type, and its fields under Llama's names with the gaps filled."""
    notes = []
    if isinstance(document, dict) and isinstance(document.get("text_config"), dict):
        document = document["text_config"]
        notes.append("Only the language model (text_config) is expanded.")
    if not isinstance(document, dict) or "model_type" not in document:
        raise InputError("it has no model_type; give the config.json of a Hugging Face model")
    named = str(document["model_type"]).strip().lower()
    model_type = _BUILT_LIKE.get(named, named)
    if model_type not in _DEFAULT_SIZES:
        raise InputError(
            f"model_type {reprlib.repr(named)} is not one of {', '.join(_DEFAULT_SIZES)}; "
            "profile the model, or list its matmuls in a table"
        )
    given = {_OTHER_NAMES.get(key, str(key)): value for key, value in document.items() if value is not None}
    sizes = dict(zip(_SIZES, _DEFAULT_SIZES[model_type], strict=True))
    if "num_key_value_heads" in document:  # null there means one for each attention head
        sizes["num_key_value_heads"] = None
    if assumed := [f"{key} {value}" for key, value in sizes.items() if value and key not in given]:
        notes.append(f"The config leaves out what transformers defaults to for {model_type}: {', '.join(assumed)}.")
    return model_type, {"hidden_act": "silu"} | sizes | _OTHER_DEFAULTS.get(model_type, {}) | given, notes


def _size(config: dict[str, Any], key: str, default: int | None = None) -> int:
    value = default if config.get(key) is None else config[key]
    return whole_number(int(value) if isinstance(value, float) and value.is_integer() else value, key, 1, MAX_DIMENSION)


def _patches(config: dict[str, Any]) -> tuple[int, int]:
    """How many patches an image has, and how many values each."""
    (height, width), (patch_height, patch_width) = (_sides(config, key) for key in ("image_size", "patch_size"))
    patches = whole_number((height // patch_height) * (width // patch_width), "the patch count", 1, MAX_DIMENSION)
    return patches, patch_height * patch_width * _size(config, "num_channels")


def _sides(config: dict[str, Any], key: str) -> list[int]:
    sides = config[key] if isinstance(config[key], list) and len(config[key]) == 2 else [config[key]] * 2
    return [_size({key: side}, key) for side in sides]


def _experts(config: dict[str, Any], layers: int, intermediate: int) -> Experts:
    step, dense = _size(config, "decoder_sparse_step", 1), config.get("mlp_only_layers", [])
    if not isinstance(dense, list) or len(dense) > MAX_LAYERS:
        raise InputError(f"mlp_only_layers is {reprlib.repr(dense)}; use a list of layer numbers")
    shared = "shared_expert_intermediate_size"
    return Experts(
        total=_size(config, "num_experts"),
        per_token=_size(config, "num_experts_per_tok"),
        intermediate=_size(config, "moe_intermediate_size", intermediate),
        shared_intermediate=_size(config, shared) if config.get(shared) else 0,
        layers=sum(layer not in dense and (layer + 1) % step == 0 for layer in range(layers)),
    )
