"""What a capture holds, and how its file is read."""

import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from autotune.devices.capturing.scripts import captured_source
from autotune.readers.capture.files import load_recording
from autotune.readers.inputs import load_listing, load_model
from cost_models.errors import InputError
from cost_models.versions import FORMAT_VERSION

EXPECTED = {
    "spellings.operator": {"m": 64, "k": 256, "b_dtype": "bfp8", "fidelity": "HiFi2", "source_line": "styles.py:32"},
    "spellings.imported": {"bias": 1, "bias_dtype": "bf16", "separate_activation": "relu"},
    "spellings.by_keyword": {"out_dtype": "bfp8", "out_memory": "l1_interleaved"},
    "spellings.on_grid": {"grid_x": 4, "grid_y": 2, "fidelity": "LoFi"},  # ttnn drops to LoFi when given a grid
    "spellings.exact": {"fidelity": "HiFi4", "fp32_acc": 1, "packer_l1_acc": 0, "out_dtype": "fp32"},
    "spellings.minimal": {"family": "minimal", "fp32_acc": 1, "bias": 1},
    "shapes.ragged": {"batch": 3, "m": 50, "k": 100, "n": 70, "b_batched": 0},
    "shapes.batched": {"batch": 8, "b_batched": 1},
    "shapes.transposed": {"m": 64, "k": 128, "n": 96, "transpose_a": 1, "transpose_b": 1},
    "resident.up": {"l1_reserved_bytes": 4096 * 7168 * 2 // 64},
    "resident.afterwards": {"l1_reserved_bytes": 0},
    "presharded.wide": {"a_shard_grid": "8x2", "a_shard_shape": "32x64", "l1_reserved_bytes": 0},
    "presharded.narrow": {"a_shard_shape": "32x128", "l1_reserved_bytes": 32 * 64 * 2},  # the first input is still held
    "configured.blocks": {"family": "mcast_2d", "per_core_m": 4, "activation": "gelu_approx", "fidelity": "LoFi"},
    "dram_sharded.w": {"family": "dram_sharded", "b_memory": "dram_width_sharded", "b_shard_shape": "1024x256"},
}


@pytest.mark.slow
def test_each_call_is_recorded_as_ttnn_ran_it(styles):
    rows = {row["name"]: row for row in styles.calls.to_dicts()}
    for name, cells in EXPECTED.items():
        assert {column: rows[name][column] for column in cells} == {column: str(cells[column]) for column in cells}
    assert [(each.name, "optional_output_tensor" in each.reason) for each in styles.unusable] == [("in_place.w2", True)]


def test_the_device_ops_of_each_call_join_the_matmuls(styles):
    model = load_model(styles.path)
    first, relu, second = [node for node in model.nodes if node.name and node.name.startswith("chain.")][:3]
    assert (relu.name, relu.op.name, relu.reads) == ("chain.relu", "UnaryDeviceOperation", first.makes)
    assert relu.makes == second.reads[:1] and relu.op.outputs[0].shape == (1, 1, 32, 2048)
    [spread] = (node.op for node in model.nodes if node.name == "configured.to_memory_config")
    assert (spread.outputs[0].shard_cores, spread.outputs[0].shard_shape) == (16, (128, 128))
    assert "BLOCK_SHARDED" in spread.attributes
    recording = load_recording(styles.path)
    assert len(recording.device_ops) == len(set(recording.device_ops)) < len(recording.ops)


def test_the_config_that_ttnn_chose_is_no_guess(styles):
    [node] = (node for node in load_model(styles.path).nodes if node.name == "spellings.on_grid" and node.workload)
    assert node.baseline.is_default and node.baseline.has_run and not node.baseline.is_guess


def test_a_capture_of_format_2_opens_and_is_never_run(cli):
    path = Path(__file__).parents[3] / "samples/v2/capture.json"
    model = load_model(path)
    gate = next(node for node in model.nodes if node.workload)
    assert (gate.name, gate.workload.activation) == ("gate[128x2048x8192]", "silu")
    assert len(model.listing.places) == path.read_text().count('"multiplies"')
    assert all(weight.why_fixed for weight in model.weights.values())
    assert captured_source(path) is None and "secret" not in repr(load_recording(path))


def test_flags_add_to_what_was_captured_and_cannot_contradict_it(styles):
    table = load_listing(styles.path, cells={"l1_reserved_bytes": 1000, "board": "n150"}).table
    assert table.filter(name="resident.up")["l1_reserved_bytes"].item() == str(917504 + 1000)
    with pytest.raises(InputError, match=r"captured on n150 .* to tune it for p150"):
        load_listing(styles.path, cells={"board": "p150"})


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda text: text[: len(text) // 2], "autotune capture"),
        (lambda text: text.replace(f'"format_version": {FORMAT_VERSION}', '"format_version": 99'), "99"),
        (lambda text: text.replace('"tensors"', '"tenors"'), "damaged"),
        (lambda text: text.replace('"reads":[0,1]', '"reads":[0,9999]'), "not listed"),
        (lambda text: text.replace('"shape":[64,256]', '"shape":"wide"'), "specs[0].shape"),
    ],
)
def test_a_damaged_or_newer_file_is_refused(styles, cli, damage, words):
    Path("model.json").write_text(damage(styles.path.read_text()))
    result = cli("sweep", "model.json", "--out", "tuned")
    assert result.exit_code == 2 and words in result.stderr and "model.json" in result.stderr


def test_a_file_that_was_saved_again_reads_the_same(styles, tmp_path):
    text = json.dumps(json.loads(styles.path.read_text()), indent=4, sort_keys=True)
    (tmp_path / "saved.json").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert load_listing(tmp_path / "saved.json").table.equals(load_listing(styles.path).table)


@pytest.mark.slow
@settings(max_examples=60)
@given(data=st.data())
def test_any_one_wrong_value_is_read_or_refused(styles, data):
    holder = stored = json.loads(styles.path.read_text())
    key = data.draw(st.sampled_from(["board", "frames", "tensors", "device_ops", *["specs", "forms", "ops"] * 3]))
    while holder[key] and isinstance(holder[key], dict | list) and data.draw(st.integers(0, 5)):
        holder = holder[key]
        key = data.draw(st.sampled_from(list(holder) if isinstance(holder, dict) else range(len(holder))))
    holder[key] = data.draw(st.sampled_from([None, 0, 3, -1, 2**62, 1.5, "", "x(", [], [0], {}, True]))
    (path := styles.path.with_name("changed.json")).write_text(json.dumps(stored))
    try:
        listing = load_model(path).listing
    except InputError as error:
        assert "capture" in str(error) or "can be tuned" in str(error)
    else:
        assert listing.table.height == len(listing.places)
