"""Against published sizes. `experiments/model_types` holds every type against transformers itself."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from autotune.readers.huggingface.architectures import model_types
from cost_models.errors import InputError

LLAMA = "llama-3.1-8b"
_SIZES = ("hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads", "num_key_value_heads")


def sized(model_type, *sizes, **others):
    return {"model_type": model_type, **dict(zip((*_SIZES, "vocab_size"), sizes, strict=False)), **others}


QWEN_2_5_7B = sized("qwen2", 3584, 18944, 28, 28, 4, 152064)
QWEN_2_5_VL_7B = QWEN_2_5_7B | {
    "model_type": "qwen2_5_vl",
    "vision_config": {"hidden_size": 1280, "intermediate_size": 3420, "out_hidden_size": 3584, "in_chans": 3},
}
PHI_4 = sized("phi3", 5120, 17920, 40, 40, 10, 100352)
STARCODER_2_7B = sized("starcoder2", 4608, 18432, 32, 36, 4, 49152)
LLAMA_3_2_VISION = {"model_type": "mllama", "text_config": {}, "vision_config": {"image_size": 560}}
FLAN_T5_BASE = {
    "model_type": "t5",
    "d_model": 768,
    "num_layers": 12,
    "num_heads": 12,
    "feed_forward_proj": "gated-gelu",
}


def test_llama(expand):
    model = expand(LLAMA, seq_lens=(128, 2048), decode_batches=(8,))
    assert model.of("prefill_128") == {
        "attention.qkv": (32, "128x4096x6144"),
        "attention.out": (32, "128x4096x4096"),
        "mlp.gate": (32, "128x4096x14336"),
        "mlp.up": (32, "128x4096x14336"),
        "mlp.down": (32, "128x14336x4096"),
        "lm_head": (1, "1x4096x128256"),
    }
    assert model.phases == ["prefill_128", "prefill_2048", "decode_8"]
    assert model.of("decode_8")["lm_head"] == (1, "8x4096x128256")
    assert model.having("activation", "decode_8") == {"mlp.gate": "silu"}


@pytest.mark.parametrize(
    ("config", "embedding", "published_billions"),
    [
        (LLAMA, 128256 * 4096, 8.03),
        ({"model_type": "mistral"}, 32000 * 4096, 7.24),
        (sized("ministral", 4096, 12288, 36, 32, 8, 131072, head_dim=128), 131072 * 4096, 8.02),
        ({"model_type": "mixtral"}, 32000 * 4096, 46.7),
        (QWEN_2_5_7B, 152064 * 3584, 7.61),
        (QWEN_2_5_VL_7B, 152064 * 3584, 8.29),
        ({"model_type": "qwen2_moe"}, 151936 * 2048, 14.3),
        ({"model_type": "qwen3_moe", "num_hidden_layers": 48, "head_dim": 128}, 151936 * 2048, 30.5),
        ({"model_type": "qwen3_next"}, 151936 * 2048, 79.7),
        ({"model_type": "gemma"}, 0, 8.54),
        ({"model_type": "gemma2"}, 0, 2.61),
        (sized("gemma3_text", 2560, 10240, 34), 0, 3.88),
        (PHI_4, 100352 * 5120, 14.66),
        (STARCODER_2_7B, 0, 7.17),
        ("deepseek-v3", 129280 * 7168, 671),
        ({"model_type": "gpt_oss", "num_hidden_layers": 24, "num_local_experts": 32}, 201088 * 2880, 20.91),
        ({"model_type": "gpt2"}, 1024 * 768, 0.1244),
        ({"model_type": "gpt2", "n_embd": 1600, "n_layer": 48, "n_head": 25, "n_inner": None}, 1024 * 1600, 1.558),
        ({"model_type": "bert"}, (30522 + 512 + 768) * 768, 0.1095),
        ({"model_type": "vit"}, 1000 * 768, 0.0866),
        (FLAN_T5_BASE, 32128 * 768, 0.2476),
        ("whisper-large-v3", (1500 + 448 + 3 * (128 + 1280)) * 1280, 1.543),
        ("flux.1-dev", 0, 11.9),
        ({"_class_name": "WanTransformer3DModel", "ffn_dim": 13824, "out_channels": 16}, 0, 14.29),
    ],
)
def test_the_weights_add_up_to_the_models_known_size(expand, config, embedding, published_billions):
    """`embedding` is the weights that no listed matmul multiplies. A long prompt makes every expert active."""
    model, weights = expand(config), {}
    for row, name in zip(model.rows.values(), model.listing.table["b_tensor"].drop_nulls(), strict=True):
        if name.endswith(".weight"):
            weights.setdefault(name, row.count * row.workload.b_batches * row.workload.k * row.workload.n)
    assert (sum(weights.values()) + embedding) / 1e9 == pytest.approx(published_billions, rel=0.004)


@pytest.mark.slow
def test_every_type_of_the_table_can_be_read(expand):
    types = model_types()
    assert sum("pattern" in entry for entry in types.values()) >= 60
    for name, entry in types.items():
        if "required" not in entry:
            assert expand({"model_type": name}).rows, name


def test_llamas_fields_do_not_make_a_llama(expand):
    assert [name for name in expand(STARCODER_2_7B).of("decode_32") if "mlp" in name] == ["mlp.up", "mlp.down"]
    phi = expand(PHI_4)
    assert phi.of("decode_32")["mlp.gate_up"] == (40, "32x5120x35840")
    assert not phi.having("activation", "decode_32")
    assert "not fused" in phi.notes


def test_latent_attention(expand):
    model = expand("deepseek-v3")
    layers = {name[10:]: shape for name, (_, shape) in model.of("decode_32").items() if name.startswith("attention")}
    assert layers == {
        "q_down": "32x7168x1536",
        "q_up": "32x1536x24576",
        "kv_down": "32x7168x576",
        "kv_up": "32x512x32768",
        "out": "32x16384x7168",
    }
    assert "predict further tokens" in model.notes
    assert expand("deepseek-v3", changes={"q_lora_rank": None}).of("decode_32")["attention.q"] == (61, "32x7168x24576")


def test_layers_of_several_kinds_are_counted_apart(expand):
    qwen = expand({"model_type": "qwen3_5"}).of("decode_32")
    assert (qwen["attention.qkv"], qwen["linear_attention.qkv"]) == ((8, "32x4096x10240"), (24, "32x4096x8192"))
    mixed = expand({"model_type": "qwen3_moe", "decoder_sparse_step": 2, "mlp_only_layers": [1]}).of("decode_32")
    assert (mixed["router"][0], mixed["mlp.up"][0]) == (11, 13)


def test_an_encoder_decoder_computes_cross_keys_once(expand):
    model = expand("whisper-large-v3", decode_batches=(2,))
    assert model.of("encode_1500")["cross_attention.kv"] == (32, "1500x1280x2560")
    assert [name for name in model.of("decode_2") if "cross" in name] == ["cross_attention.q", "cross_attention.out"]
    assert "Left out, where the model has them: conv1, conv2" in model.notes


def test_a_flat_multimodal_config_keeps_its_vision_tower(expand):
    model = expand(QWEN_2_5_VL_7B, image_size="448x896")
    assert model.phases == ["vision_2048", "prefill_2048", "decode_32"]
    assert model.of("vision_2048")["merger.down"] == (1, "512x5120x3584")
    assert model.of("decode_32")["mlp.up"] == (28, "32x3584x18944")
    assert "taken to be 896x896" in expand(QWEN_2_5_VL_7B).notes


def test_llama_vision_attends_to_four_padded_tiles(expand):
    model = expand(LLAMA_3_2_VISION)
    assert model.of("vision_6432")["mlp.up"] == (40, "6432x1280x5120")
    assert model.of("prefill_2048")["cross_attention.kv"] == (8, "6432x4096x2048")
    assert model.of("decode_32")["attention.qkv"][0] == 32
    assert "multi_modal_projector" in model.notes


def test_towers_that_are_not_read_are_named(expand):
    model = expand({"model_type": "ours", "text_config": QWEN_2_5_7B, "vision_config": {}, "audio_config": {}})
    assert model.phases == ["prefill_2048", "decode_32"]
    assert "vision_config, audio_config" in model.notes
    assert "head of BertForMaskedLM" in expand({"model_type": "bert", "architectures": ["BertForMaskedLM"]}).notes


def test_flux(expand):
    layers = expand("flux.1-dev", text_len=256).of("denoise_4096")
    assert layers["image.mlp.up"] == (19, "4096x3072x12288")
    assert layers["text.attention.qkv"] == (19, "256x3072x9216")
    assert layers["single.out"] == (38, "4352x15360x3072")


@pytest.mark.parametrize(
    ("model_type", "layer", "expected"),
    [
        ("qwen2_vl", "decode_32.mlp.up", (80, "32x8192x29568")),
        ("qwen2_5_vl", "decode_32.attention.qkv", (80, "32x8192x10240")),
        ("roberta", "encode_512.mlp.up", (12, "512x768x3072")),
    ],
)
def test_omitted_sizes_are_the_defaults_of_transformers(expand, model_type, layer, expected):
    model = expand({"model_type": model_type})
    assert (model.rows[layer].count, model.rows[layer].workload.shape) == expected
    assert "what transformers defaults to" in model.notes


def test_positions_that_follow_the_padding_token_are_not_tokens(expand):
    assert expand({"model_type": "roberta", "max_position_embeddings": 514}).phases == ["encode_512"]
    assert expand({"model_type": "mpnet", "max_position_embeddings": 514, "pad_token_id": 1}).phases == ["encode_512"]
    assert expand({"model_type": "bert", "max_position_embeddings": 514}).phases == ["encode_514"]


@pytest.mark.parametrize(
    ("wrapper", "published", "known"),
    [("kimi_k25", "kimi_k2", "deepseek_v3"), ("exaone4_5", "exaone4_5_text", "exaone4")],
)
def test_a_text_tower_is_read_under_the_name_that_transformers_gives_it(expand, wrapper, published, known):
    renamed = expand({"model_type": wrapper, "text_config": {"model_type": published, "hidden_size": 1024}})
    assert renamed.of("decode_32") == expand({"model_type": known, "hidden_size": 1024}).of("decode_32")


def test_layers_that_differ_are_counted_apart(expand):
    """The shapes are those that transformers builds."""
    text = {"num_hidden_layers": 12, "num_kv_shared_layers": 5, "use_double_wide_mlp": True}
    gemma = expand({"model_type": "gemma4", "text_config": text}).of("decode_32")
    assert {name: each for name, each in gemma.items() if name.endswith(("qkv", "mlp.up"))} == {
        "sliding_attention.qkv": (6, "32x2304x4096"),
        "full_attention.qkv": (1, "32x2304x8192"),
        "shared_sliding_attention.qkv": (4, "32x2304x2048"),
        "shared_full_attention.qkv": (1, "32x2304x4096"),
        "mlp.up": (7, "32x2304x9216"),
        "wide_mlp.up": (5, "32x2304x18432"),
    }
    assert expand({"model_type": "deepseek_v32"}).of("decode_32")["indexer.q"] == (61, "32x1536x8192")
    shared = {"model_type": "glm_moe_dsa", "num_hidden_layers": 6, "index_topk_pattern": "FSSFSS"}
    assert expand(shared).of("decode_32")["indexer.k"] == (2, "32x6144x128")
    assert expand({"model_type": "glm4_moe_lite"}).of("decode_32")["router"] == (46, "32x2048x64")
    compressed = expand({"model_type": "deepseek_v4"}).of("decode_32")
    assert compressed["attention.compressor.kv"] == (20, "32x4096x1024")
    assert compressed["attention.out_down"] == (43 * 8, "32x4096x1024")


def test_biases(expand):
    assert list(expand(QWEN_2_5_7B).having("bias", "decode_32")) == ["attention.qkv"]
    assert len(expand({"model_type": "gpt2"}).having("bias", "decode_32")) == 4
    assert len(expand(LLAMA, changes={"mlp_bias": True}).having("bias", "decode_32")) == 3


def test_vit(expand):
    layers = expand({"model_type": "vit"}, {"batch": "5"}).of("encode_197")
    assert layers["patch_embedding"] == (1, "196x768x768 (batch 5)")
    assert layers["attention.scores"] == (12, "197x64x197 (batch 60)")
    assert layers["attention.context"] == (12, "197x197x64 (batch 60)")


def test_an_unknown_type_is_read_only_on_the_users_word(expand):
    changes = {"model_type": "ours", "n_routed_experts": 8}
    with pytest.raises(InputError, match=r"'ours' is not one of.*--model-type.*autotune capture"):
        expand(LLAMA, changes=changes)
    model = expand(LLAMA, changes=changes, model_type="llama")
    assert model.rows == expand(LLAMA).rows
    assert "Read as llama, on your word. That type does not use n_routed_experts." in model.notes


@pytest.mark.parametrize(
    ("config", "options", "message"),
    [
        (LLAMA, {"changes": {"hidden_size": "big"}}, "hidden_size is 'big'"),
        (LLAMA, {"model_type": "lama"}, "similar names: llama"),
        ([1], {}, "no model_type"),
        ({"model_type": "gpt2", "add_cross_attention": True}, {}, "known only for false"),
        ({"model_type": "qwen3", "num_hidden_layers": 1, "layer_types": ["mamba"]}, {}, "kind 'mamba'"),
        ({"model_type": "llava", "text_config": {"model_type": "mamba"}}, {}, "'mamba' is not one of"),
    ],
)
def test_refusals(expand, config, options, message):
    with pytest.raises(InputError, match=message):
        expand(config, **options)


VALUES = st.recursive(st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3), st.lists)


@pytest.mark.slow
@settings(max_examples=200)
@given(data=st.data(), model_type=st.sampled_from(sorted(model_types())))
def test_any_config_gives_layers_or_a_message(expand, data, model_type):
    keys = ["text_config", "vision_config", *model_types()[model_type].get("keys", {}).values()]
    changes = data.draw(st.dictionaries(st.sampled_from(keys), VALUES, max_size=2))
    try:
        assert expand({"model_type": model_type} | changes).rows
    except InputError as error:
        assert str(error)
