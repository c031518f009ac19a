"""The total of a whole model: what it counts, and when there is none."""

import json
from pathlib import Path

import polars as pl
import pytest

from autotune import Deployment, SearchSettings, capture, sweep
from autotune.readers.inputs import load_model
from cost_models.errors import InputError
from tests.profiles import op, tensor, write_profile

QUICK = SearchSettings(budget=8)
SMALL = {"hidden_size": 512, "intermediate_size": 1024, "num_attention_heads": 8, "vocab_size": 1024}
DECODE = Deployment(phases=("decode",))


def small_op(code, shape, *, ns, attributes="{}", inputs=1, **details):
    row = {name: cell for name, cell in op(code=code, ns=ns, **details).items() if "PUT_" not in name}
    for name in (*(f"INPUT_{at}" for at in range(inputs)), "OUTPUT_0"):
        row |= tensor(name, (1, 1, *shape), device=row["DEVICE ID"])
    return row | {"ATTRIBUTES": attributes}


def swept(source, tmp_path, name="out", **options):
    return sweep(source, out=tmp_path / name, search=QUICK, **options)


def config(tmp_path, model_type="llama", **keys):
    (path := tmp_path / "config.json").write_text(json.dumps({"model_type": model_type, **SMALL, **keys}))
    return path


def summed(ops, column):
    return (ops["count"] * ops[column]).sum()


def test_a_profiles_total_is_measured_and_its_predictions_are_not(tmp_path):
    def profile(slowdown, cores):
        rows = [
            small_op("LayerNorm", (32, 4096), ns=150_000 * slowdown),
            op(32, 8192, 256, ns=90_000 * slowdown),
            small_op("Conv2dDeviceOperation", (8192, 512), ns=700_000 * slowdown),
        ]
        return write_profile(tmp_path / "ops.csv", [row | {"CORE COUNT": cores} for row in rows * 2])

    first, second = swept(profile(1, 8), tmp_path), swept(profile(3, 64), tmp_path, "again")
    total = first.totals.row(0, named=True)
    assert first.ops["op", "count"].rows() == [("LayerNorm", 2), ("Matmul", 2), ("Conv2d", 2)]
    assert total["model_before_ns"] == total["model_before_high_ns"] == 1_880_000
    assert total["model_before_ns"] - total["model_after_ns"] == pytest.approx(total["saved_ns"])
    assert total["model_speedup_low"] < total["model_speedup"] < total["speedup"]
    assert (total["tuned_share"], total["unpriced_ops"], total["unpriced"]) == (pytest.approx(90 / 940), 2, None)
    assert first.ops["predicted_ns"].to_list() == second.ops["predicted_ns"].to_list()
    assert "runs on one core" in first.ops["waste"][0]


def test_a_mesh_counts_each_op_once_on_its_slowest_chip(tmp_path):
    rows = [
        row
        for chip, ns in enumerate((1000, 4000))
        for row in (
            op(device=chip),
            small_op(
                "AllGatherMatmulAsync", (32, 64), ns=ns, inputs=2, device=chip, attributes=f"{{'ring_index': '{chip}'}}"
            ),
        )
    ]
    spreadsheets_sum = {"GLOBAL CALL COUNT": "Total", "DEVICE KERNEL DURATION [ns]": 7000}
    nodes = load_model(write_profile(tmp_path / "ops.csv", [*rows, spreadsheets_sum])).nodes
    assert [(node.count, node.measured_ns) for node in nodes] == [(1, 1000), (1, 4000)]


@pytest.mark.slow
def test_profiled_decode_is_predicted_within_its_cache(tmp_path):
    def attention(cache_len):
        row = small_op("ScaledDotProductAttentionDecode", (32, 128), ns=50_000) | tensor("INPUT_0", (1, 32, 32, 128))
        return row | tensor("INPUT_1", (32, 8, cache_len, 128)) | tensor("INPUT_2", (32, 8, cache_len, 128))

    result = swept(write_profile(tmp_path / "ops.csv", [*map(attention, (512, 2048, 8192)), op()]), tmp_path)
    short, usual, long, _ = result.ops["predicted_ns"]
    assert usual == long == pytest.approx(4 * short, rel=0.15)
    assert result.totals["tokens_per_s_before", "context_len"].row(0) == (1e9 / 151_000, None)


def test_a_repeated_row_takes_its_true_shape_from_its_neighbours(tmp_path):
    add = small_op("BinaryNgDeviceOperation", (32, 32), ns=1000, inputs=2)
    rows = [add, op(64, 128, 256), add, op(64, 256, 96), add, op(32, 32, 32)]
    nodes = load_model(write_profile(tmp_path / "ops.csv", rows)).nodes
    assert [(node.op.target.shape[2:], node.count) for node in nodes if node.row is None] == [
        ((32, 32), 2),
        ((64, 256), 1),
    ]


@pytest.mark.slow
def test_decode_gives_tokens_a_second_at_a_context_and_repeats_scale_it(tmp_path):
    path = config(tmp_path, num_hidden_layers=1)
    usual = swept(path, tmp_path, deployment=DECODE)
    total = usual.totals.row(0, named=True)
    assert (total["context_len"], total["unpriced_ops"]) == (2048, 0)
    assert total["model_before_ns"] == pytest.approx(summed(usual.ops, "predicted_ns"))
    assert total["model_before_low_ns"] < total["model_before_ns"] < total["model_before_high_ns"]
    assert total["tokens_per_s_after"] == pytest.approx(1e9 / total["model_after_ns"])
    assert {"norm", "attention", "elementwise", "layout", "matmul"} == set(usual.ops["kind"])

    longer = swept(path, tmp_path, deployment=DECODE, context_len=8192).ops
    ratios = (longer["predicted_ns"] / usual.ops["predicted_ns"]).filter(
        longer["predicted_ns"] != usual.ops["predicted_ns"]
    )
    assert ratios.to_list() == [pytest.approx(4, rel=0.15)]

    repeated = swept(path, tmp_path, deployment=DECODE, repeat={"*.attention.*": 5, "*.mlp.*": 5}).totals
    deep = swept(config(tmp_path, num_hidden_layers=5), tmp_path, deployment=DECODE).totals
    assert repeated["model_after_ns"][0] == pytest.approx(deep["model_after_ns"][0])
    with pytest.raises(InputError, match=r"matches no call; the nearest .* decode_32\.mlp\.up"):
        swept(path, tmp_path, deployment=DECODE, repeat={"decode32.mlp.up": 2})


@pytest.mark.slow
def test_there_is_no_total_where_unpriced_ops_may_be_large_nor_for_a_plain_table(tmp_path):
    hybrid = config(tmp_path, "qwen3_5_text", num_hidden_layers=4, num_key_value_heads=2)
    total = swept(hybrid, tmp_path, deployment=DECODE).totals.row(0, named=True)
    assert (total["model_before_ns"], total["model_speedup"], total["tokens_per_s_after"]) == (None, None, None)
    assert (total["unpriced_ops"], total["unpriced"]) == (3, "GatedDeltaRule (3 calls)")
    assert "may be a large part" in total["no_total"]

    table = swept(pl.DataFrame({"m": [64], "k": [64], "n": [64]}), tmp_path, "table", context_len=128)
    assert table.totals["model_before_ns", "no_total"].row(0) == (None, None)
    assert any("--context-len changed nothing" in note for note in table.notes)


@pytest.mark.parametrize("flag", ["layers", "layers=0", "layers=many"])
def test_a_bad_repeat_is_refused(cli, flag):
    Path("rows.csv").write_text("name,m,k,n\nlayers,32,32,32\n")
    result = cli("sweep", "rows.csv", "--out", "out", "--repeat", flag)
    assert (result.exit_code, "--repeat" in result.stderr) == (2, True)


GENERATION = """
import ttnn

device = ttnn.open_device(device_id=0)
def new(*shape):
    return ttnn.empty(shape, ttnn.bfloat16, ttnn.TILE_LAYOUT, device)

weight, caches = new(64, 64), [new(1, 1, 256, 64) for _ in range(4)]

class Decoder:
    def attend(self, x, k, v):
        q = x + ttnn.linear(ttnn.rms_norm(x), weight)
        if x.shape[-2] > 32:
            return ttnn.transformer.scaled_dot_product_attention(q, k, v)
        return ttnn.transformer.scaled_dot_product_attention_decode(q, k, v, cur_pos=[0], sliding_window_size=64)

layer = Decoder().attend

for rows in (256, 32, 32, 32):
    x = ttnn.silu(ttnn.relu(new(1, 1, rows, 64)))
    ttnn.linear(layer(layer(x, *caches[:2]), *caches[2:]), weight)
"""


@pytest.mark.slow
def test_an_untraced_generation_has_a_total_for_its_prefill_and_for_one_step(toolchain, tmp_path):
    (script := tmp_path / "generate.py").write_text(GENERATION)
    capture(script, out=tmp_path / "model.json")
    result = swept(tmp_path / "model.json", tmp_path, replay=False, repeat={"Decoder": 8})
    assert result.totals["scenario"].to_list() == ["prefill", "decode"]
    assert result.totals["tokens_per_s_before"].to_list() == [None, 1e9 / result.totals["model_before_ns"][1]]
    step = result.ops.filter(scenario="decode")
    assert dict(step.group_by("op").agg(pl.sum("count")).rows()) == {
        "Unary": 2,
        "BinaryNg": 16,
        "LayerNorm": 16,
        "Matmul": 17,
        "SdpaDecode": 16,
    }
    longer = swept(tmp_path / "model.json", tmp_path, replay=False, repeat={"attend": 8}, context_len=8192)
    assert longer.totals["model_before_ns"].equals(result.totals["model_before_ns"])  # the window of its keyword holds
