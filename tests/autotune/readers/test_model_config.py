import json
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from autotune.readers.huggingface.deployment import Deployment
from autotune.readers.inputs import load_listing
from autotune.tables.rows import read_row
from cost_models.errors import InputError

LLAMA = json.loads((Path(__file__).parents[3] / "experiments/examples/llama-3.1-8b/config.json").read_text())
QWEN_2_5_7B = {"model_type": "qwen2", "hidden_size": 3584, "intermediate_size": 18944, "num_hidden_layers": 28}
QWEN_2_5_7B |= {"num_attention_heads": 28, "num_key_value_heads": 4, "vocab_size": 152064}
GEMMA_3_4B = {"model_type": "gemma3_text", "hidden_size": 2560, "intermediate_size": 10240, "num_hidden_layers": 34}


@pytest.fixture
def expand(tmp_path):
    def layers(config, cells=None, **deployment):
        (tmp_path / "config.json").write_text(json.dumps(config))
        table = load_listing(tmp_path, cells=cells, deployment=Deployment(**deployment)).table
        return {cells["name"]: read_row(cells) for cells in table.iter_rows(named=True)}

    return layers


def summary(layers, phase):
    return {
        name.removeprefix(f"{phase}."): (row.count, row.workload.shape)
        for name, row in layers.items()
        if name.startswith(f"{phase}.")
    }


def test_llama(expand):
    layers = expand(LLAMA, seq_lens=(128, 2048), decode_batches=(8,))
    assert summary(layers, "prefill_128") == {
        "attention.qkv": (32, "128x4096x6144"),
        "attention.out": (32, "128x4096x4096"),
        "mlp.gate": (32, "128x4096x14336"),
        "mlp.up": (32, "128x4096x14336"),
        "mlp.down": (32, "128x14336x4096"),
        "lm_head": (1, "1x4096x128256"),
    }
    assert len(layers) == 18
    assert layers["decode_8.lm_head"].workload.shape == "8x4096x128256"
    assert [layers[f"decode_8.mlp.{name}"].workload.activation for name in ("gate", "up")] == ["silu", "none"]


@pytest.mark.parametrize(
    ("config", "embedding", "published_billions"),
    [
        (LLAMA, 128256 * 4096, 8.03),
        ({"model_type": "mistral"}, 32000 * 4096, 7.24),
        ({"model_type": "mixtral"}, 32000 * 4096, 46.7),
        (QWEN_2_5_7B, 152064 * 3584, 7.61),
        ({"model_type": "qwen2_moe"}, 151936 * 2048, 14.3),
        ({"model_type": "qwen3_moe", "num_hidden_layers": 48, "head_dim": 128}, 151936 * 2048, 30.5),
        ({"model_type": "gemma"}, 0, 8.54),
        ({"model_type": "gemma2"}, 0, 2.61),
        ({"model_type": "gemma3", "text_config": GEMMA_3_4B}, 0, 3.88),
        ({"model_type": "gpt2"}, 1024 * 768, 0.1244),
        ({"model_type": "gpt2", "n_embd": 1600, "n_layer": 48, "n_head": 25, "n_inner": None}, 1024 * 1600, 1.558),
        ({"model_type": "bert"}, (30522 + 512 + 768) * 768, 0.1095),
        ({"model_type": "vit"}, 1000 * 768, 0.0866),
    ],
)
def test_the_weights_add_up_to_the_models_known_size(expand, config, embedding, published_billions):
    """`embedding` is the weights that no matmul listed here multiplies."""
    layers = expand(config).items()
    rows = [row for name, row in layers if not re.search("^decode|^vision|scores|context", name)]
    weights = sum(row.count * row.workload.b_batches * row.workload.k * row.workload.n for row in rows)
    assert (weights + embedding) / 1e9 == pytest.approx(published_billions, rel=0.004)


@pytest.mark.parametrize(("chips", "qkv", "out", "mlp"), [(8, 768, 512, 1792), (32, 384, 128, 448)])
def test_tensor_parallel_splits_heads_and_replicates_scarce_kv_heads(expand, chips, qkv, out, mlp):
    shapes = [shape for _, shape in summary(expand(LLAMA, tensor_parallel=chips), "decode_32").values()]
    sides = [(4096, qkv), (out, 4096), (4096, mlp), (4096, mlp), (mlp, 4096), (4096, 128256 // chips)]
    assert shapes == [f"32x{k}x{n}" for k, n in sides]


def test_experts_share_the_tokens(expand):
    layers = expand({"model_type": "mixtral"}, seq_lens=(1024,), decode_batches=(1,))
    assert summary(layers, "prefill_1024")["expert.up"] == (32, "256x4096x14336 (batch 8)")
    assert summary(layers, "decode_1")["expert.down"] == (32, "1x14336x4096 (batch 2)")
    assert summary(layers, "decode_1")["router"] == (32, "1x4096x8")
    mixed = summary(expand({"model_type": "qwen3_moe", "decoder_sparse_step": 2, "mlp_only_layers": [1]}), "decode_32")
    assert (mixed["router"][0], mixed["mlp.up"][0]) == (11, 13)


def test_biases(expand):
    def biased(config, **deployment):
        return [name[10:] for name, row in expand(config, **deployment).items() if row.workload.bias and "dec" in name]

    assert biased(QWEN_2_5_7B) == ["attention.qkv"]
    assert biased({"model_type": "gpt2"}) == ["attention.qkv", "attention.out", "mlp.up", "mlp.down"]
    assert biased({"model_type": "gpt2"}, tensor_parallel=2) == ["attention.qkv", "mlp.up"]


def test_vit(expand):
    layers = summary(expand({"model_type": "vit"}, cells={"batch": "5"}), "encode_197")
    assert layers["patch_embedding"] == (1, "196x768x768 (batch 5)")
    assert layers["attention.scores"] == (12, "197x64x197 (batch 60)")
    assert layers["attention.context"] == (12, "197x197x64 (batch 60)")


@pytest.mark.parametrize(
    ("config", "deployment", "message"),
    [
        (LLAMA, {"tensor_parallel": 3}, "cannot be split evenly over 3 chips"),
        (LLAMA, {"seq_lens": (0,)}, "--seq-len is 0"),
        (LLAMA | {"hidden_size": "big"}, {}, "hidden_size is 'big'"),
        ({"model_type": "mamba"}, {}, "--model-type.*autotune capture"),
        ([1], {}, "no model_type"),
        ({"model_type": "bert"}, {"decode_batches": (8,)}, "does not decode"),
        ({"model_type": "vit"}, {"seq_lens": (8,)}, "197 tokens"),
    ],
)
def test_refusals(expand, config, deployment, message):
    with pytest.raises(InputError, match=message):
        expand(config, **deployment)


KEYS = [*LLAMA, "head_dim", "text_config", "num_experts", "mlp_only_layers", "image_size", "patch_size", "n_inner"]
VALUES = st.recursive(st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3), st.lists)


@settings(max_examples=300)
@given(
    model_type=st.sampled_from(["llama", "mixtral", "qwen2_moe", "gpt2", "bert", "vit"]),
    changes=st.dictionaries(st.sampled_from(KEYS), VALUES, max_size=2),
)
def test_any_config_gives_layers_or_a_message(expand, model_type, changes):
    try:
        assert expand({"model_type": model_type} | changes)
    except InputError as error:
        assert str(error)
