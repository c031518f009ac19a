import polars as pl
import pytest

from autotune import Deployment, read_sweep, sweep
from cost_models.errors import InputError
from cost_models.ops.mesh_ops import collective_of
from cost_models.space.limits import Limits
from cost_models.space.why_empty import has_plan

LLAMA = "llama-3.1-8b"
LLAMA_70B = {"hidden_size": 8192, "intermediate_size": 28672, "num_attention_heads": 64, "num_hidden_layers": 80}
QWEN_3_30B = {"model_type": "qwen3_moe", "num_hidden_layers": 48, "head_dim": 128}


@pytest.mark.parametrize(("chips", "qkv", "out", "mlp"), [(8, 768, 512, 1792), (32, 384, 128, 448)])
def test_tensor_parallel_splits_heads_and_replicates_scarce_kv_heads(expand, chips, qkv, out, mlp):
    model = expand(LLAMA, tensor_parallel=chips)
    sides = [(4096, qkv), (out, 4096), (4096, mlp), (4096, mlp), (mlp, 4096), (4096, 128256 // chips)]
    assert [shape for _, shape in model.of("decode_32").values()] == [f"32x{k}x{n}" for k, n in sides]
    assert model.rows == expand(LLAMA, mesh=(1, chips)).rows


def test_a_mesh_splits_k_and_n_and_lists_its_collectives(expand):
    model = expand(LLAMA, changes=LLAMA_70B, mesh="8x4", phases=("decode",))
    layers = model.of("decode_32")
    assert (layers["mlp.up"], layers["mlp.down"]) == ((80, "32x2048x3584"), (80, "32x3584x2048"))
    assert layers["attention.qkv"] == (80, "32x2048x1280")
    sums = {name: model.ops("decode_32")[f"{name}.all_reduce"] for name in ("mlp.up", "mlp.down")}
    assert [collective_of(node.op).devices for node in sums.values()] == [4, 8]
    assert (sums["mlp.down"].count, collective_of(sums["mlp.down"].op).full_bytes) == (80, 32 * 2048 * 2)
    assert not any(collective_of(node.op) for node in expand(LLAMA).ops("decode_32").values())


def test_nothing_is_fused_into_a_partial_sum(expand):
    split = expand({"model_type": "gpt2"}, tensor_parallel=2)
    assert list(split.having("bias", "decode_32")) == ["attention.qkv", "mlp.up"]
    assert split.having("activation", "decode_32") == {"mlp.up": "gelu"}
    meshed = expand({"model_type": "gpt2"}, mesh="2x2")
    assert not meshed.having("bias", "decode_32") | meshed.having("activation", "decode_32")


def test_the_active_experts_are_one_batched_matmul(expand):
    model = expand(QWEN_3_30B, decode_batches=(1, 32))
    assert model.of("prefill_2048")["expert.up"] == (48, "128x2048x768 (batch 128)")
    assert model.of("decode_32")["expert.up"] == (48, "2x2048x768 (batch 128)")
    assert model.of("decode_1")["expert.down"] == (48, "1x768x2048 (batch 8)")
    assert list(model.having("b_batched", "decode_1")) == ["expert.gate", "expert.up", "expert.down"]


@pytest.mark.parametrize(
    ("chips", "shape"),
    [
        ({"expert_parallel": 8}, "2x2048x768 (batch 16)"),
        ({"expert_parallel": 2, "tensor_parallel": 4}, "2x2048x384 (batch 64)"),
        ({"expert_parallel": 16, "mesh": "8x4"}, "2x1024x768 (batch 8)"),
    ],
)
def test_experts_are_spread_over_groups_of_chips(expand, chips, shape):
    model = expand(QWEN_3_30B, phases=("decode",), **chips)
    assert model.of("decode_32")["expert.up"] == (48, shape)
    assert sum(getattr(node.op, "name", "") == "AllToAll" for node in model.model.nodes) == 2


@pytest.mark.parametrize("config", [LLAMA, QWEN_3_30B, {"model_type": "bert"}, "flux.1-dev"])
def test_training_triples_the_arithmetic(expand, config):
    rows = expand(config, {"batch": 2}, seq_lens=(512,), training=True).rows
    forward = [name for name in rows if ".grad_" not in name]
    assert len(rows) == 3 * len(forward)
    for name in forward:
        assert len({rows[name + end].workload.macs for end in ("", ".grad_input", ".grad_weight")}) == 1


def test_gradients_have_the_shapes_of_what_they_are_of(expand):
    model = expand(LLAMA, {"batch": 2}, seq_lens=(512,), training=True)
    assert model.phases == ["prefill_512"]
    assert model.of("prefill_512")["lm_head"] == (1, "1024x4096x128256")
    forward, of_a, of_b = (
        model.rows[f"prefill_512.mlp.up{end}"].workload.tensors for end in ("", ".grad_input", ".grad_weight")
    )

    def sides(*tensors):
        return [(tensor.rows, tensor.columns) for tensor in tensors]

    assert sides(of_a["a"], of_a["b"], of_a["out"]) == sides(forward["out"], forward["b"], forward["a"])
    assert sides(of_b["a"], of_b["b"], of_b["out"]) == sides(forward["a"], forward["out"], forward["b"])


def test_flags_replace_the_models_activation_and_bias(expand):
    assert not expand(LLAMA, {"activation": "none"}).having("activation", "decode_32")
    assert expand(LLAMA, {"activation": "relu"}).having("activation", "decode_32") == {"mlp.gate": "relu"}
    assert not expand({"model_type": "gpt2"}, {"bias": False}).having("bias", "decode_32")
    assert len(expand(LLAMA, {"bias": True}).having("bias", "decode_32")) == 6


def test_rules_set_columns_by_layer_and_phase(expand):
    toml = """
        b_dtype = "bfp8"
        [[layers]]
        match = ["gate", "*.up"]
        b_dtype = "bfp4"
        [[layers]]
        match = "mlp"
        phase = "decode_1"
        fidelity = "LoFi"
        [[layers]]
        match = "mlp.dwn"
        fp32_acc = true
    """
    model = expand(LLAMA, {"fidelity": "HiFi4"}, toml=toml, decode_batches=(1, 32))
    assert list(model.having("b_dtype", "prefill_2048").values()) == ["bfp8", "bfp8", "bfp4", "bfp4", "bfp8", "bfp8"]
    assert list(model.having("fidelity", "decode_1").values()) == ["HiFi4"] * 2 + ["LoFi"] * 3 + ["HiFi4"]
    assert set(model.having("fidelity", "decode_32").values()) == {"HiFi4"}
    assert "'mlp.dwn' (rule 3) matches no layer; the nearest is mlp.down" in model.notes
    assert "rule 2 changed nothing" in expand(LLAMA, toml=toml).notes


def test_a_layer_too_wide_for_its_placement_is_split_alike_in_every_phase(expand):
    toml = '[[layers]]\nmatch = "lm_head"\nphase = "decode"\nout_memory = "l1_width_sharded"\n'
    toml += 'a_memory = "l1_width_sharded"\na_shard_grid = [8, 8]\nb_memory = "dram_width_sharded"'
    model = expand(LLAMA, toml=toml)
    decode, prefill = (model.rows[f"{phase}.lm_head"] for phase in ("decode_32", "prefill_2048"))
    assert decode.count > 1
    assert 0 <= decode.count * decode.workload.n - 128256 < 32 * decode.count
    assert (prefill.count, prefill.workload.n) == (decode.count, decode.workload.n)
    assert has_plan(decode.workload, decode.board, Limits())
    assert f"split into {decode.count} matmuls" in model.notes


@pytest.mark.parametrize("config", [LLAMA, "deepseek-v3", "whisper-large-v3", "flux.1-dev", {"model_type": "vit"}])
@pytest.mark.parametrize("training", [False, True])
def test_every_activation_is_made_before_it_is_read(expand, config, training):
    made = set()
    for node in expand(config, training=training).model.nodes:
        assert {(node.scenario, name) for name in node.reads if name and not name.endswith(".weight")} <= made
        made |= {(node.scenario, name) for name in node.makes}


def test_phases_share_weights(expand):
    listing = expand(LLAMA).listing
    prefill, decode = (part["b_tensor"].to_list() for part in listing.table.drop_nulls("m").partition_by("scenario"))
    assert prefill == decode
    encoder, decoder = (
        set(part["b_tensor"])
        for part in expand("whisper-large-v3").listing.table.drop_nulls("m").partition_by("scenario")
    )
    assert not encoder & decoder


@pytest.mark.parametrize(
    ("config", "options", "message"),
    [
        (LLAMA, {"tensor_parallel": 3}, "cannot be split evenly over 3 chips"),
        (LLAMA, {"seq_lens": (0,)}, "--seq-len is 0"),
        (LLAMA, {"mesh": "8"}, "write a pair such as 8x4"),
        (LLAMA, {"mesh": "8x4", "tensor_parallel": 8}, "keep one"),
        (LLAMA, {"expert_parallel": 2}, "no experts"),
        (LLAMA, {"phases": ("vision",)}, "phases are prefill, decode"),
        (LLAMA, {"phases": ("decode",), "seq_lens": (128,)}, "--seq-len sizes none of the phases"),
        (LLAMA, {"text_len": 77}, "--text-len sizes none"),
        (LLAMA, {"image_size": "224x224"}, "for a vision tower"),
        (QWEN_3_30B, {"expert_parallel": 3}, "128 experts cannot be spread"),
        (QWEN_3_30B, {"expert_parallel": 8, "tensor_parallel": 4}, "does not divide the 4 chips"),
        ({"model_type": "bert"}, {"decode_batches": (8,)}, "does not decode"),
        ({"model_type": "vit"}, {"seq_lens": (8,)}, "197 tokens"),
        (LLAMA, {"toml": ""}, "it is empty"),
        (LLAMA, {"toml": "[[layers]]\nb_dtyp = 'bfp8'"}, "rule 1: 'b_dtyp' is no column; did you mean b_dtype"),
        (LLAMA, {"toml": "b_dtype = 'int8'"}, "b_dtype is 'int8'"),
        (LLAMA, {"toml": "b_dtype = ['bfp8', 'bfp4']"}, "b_dtype"),
        (LLAMA, {"toml": "[[layers]]\nphase = 'decod'\nbias = true"}, "phase is 'decod'"),
        (LLAMA, {"toml": "[[layers]]\nmatch = 'mlp'"}, "sets no column"),
        (LLAMA, {"toml": "[[layers"}, "deployment file"),
    ],
)
def test_refusals(expand, config, options, message):
    with pytest.raises(InputError, match=message):
        expand(config, **options)


def test_tenstorrents_llama_is_tuned_one_phase_at_a_time(cli, examples, tmp_path):
    rules = examples / LLAMA / "tt_transformers.toml"
    result = cli("sweep", examples / LLAMA, "--deployment", rules, "--phase", "decode", "--out", "tuned")
    assert result.exit_code == 0, result.output
    best = read_sweep(tmp_path / "tuned").best
    assert set(best["m"]) == {32}
    assert set(best["b_memory"]) == {"dram_width_sharded"}
    assert best.filter(pl.col("b_dtype") == "bfp4").select("n", "fidelity").rows() == [(14336, "LoFi")]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("example", "deployment"),
    [
        ("deepseek-v3", Deployment(mesh="8x4", expert_parallel=32, phases=("decode",))),
        ("whisper-large-v3", Deployment()),
        ("flux.1-dev", Deployment(tensor_parallel=4)),
    ],
)
def test_the_examples_are_tuned(examples, tmp_path, example, deployment):
    result = sweep(examples / example, out=tmp_path, defaults={"b_dtype": "bfp8"}, deployment=deployment)
    assert result.failed.is_empty()
    assert set(result.best["legal"]) == {1}
