"""What a capture makes of unusual calls, of weights and of phases. One script has them all."""

from pathlib import Path

import pytest

import autotune
from autotune.readers.inputs import load_model

SCRIPT = Path(__file__).with_name("scripts") / "unusual.py"


@pytest.fixture(scope="module")
def capture(toolchain, tmp_path_factory):
    made = autotune.capture(SCRIPT, out=tmp_path_factory.mktemp("unusual") / "model.json", python=toolchain.ttnn_python)
    assert not made.problem
    return made


@pytest.fixture(scope="module")
def model(capture):
    return load_model(capture.path)


def node_named(model, name):
    return next(node for node in model.nodes if node.name == name and node.workload)


def written(span):
    lines = Path(span.file).read_bytes().splitlines(keepends=True)[span.line - 1 : span.end_line]
    return b"".join([*lines[:-1], lines[-1][: span.end_column]])[span.column :].decode()


def test_what_is_not_modelled_is_not_tuned(capture):
    reasons = {each.name: each.reason for each in capture.unusable}
    assert reasons.keys() == {"odd_tiles", "full_sync", "divided"}
    assert "transposed tiles" in reasons["odd_tiles"] and "dst_full_sync_en" in reasons["full_sync"]
    assert "sub-devices" in reasons["divided"]


def test_the_throttle_of_the_environment_is_that_of_the_calls_after_it(model):
    assert node_named(model, "throttled").baseline.plan.throttle_level == 5
    assert node_named(model, "queued").baseline is None


@pytest.mark.parametrize(
    ("name", "text", "why_not"),
    [
        ("operator", "x @ load(1)", None),
        ("größe", "ttnn.linear(\n    x,\n    load(2),\n)", None),
        ("aliased", "product(x, load(3), **options)", None),
        ("queued", "ttnn.linear(x, load(4), queue_id=0)", None),
        ("bound", "in_bfp8(x, bound_weight)", "through a wrapper"),
        ("apply.b", "op(a, b)", "several ops"),
    ],
)
def test_a_calls_site_is_its_whole_expression(model, name, text, why_not):
    node = node_named(model, name)
    assert written(node.site[0]) == text
    assert why_not in node.why_not_editable if why_not else node.why_not_editable is None


@pytest.mark.parametrize(
    ("name", "made_at"),
    [
        ("operator", "load(1)"),
        ("Layer.w", "through_a_variable(5)"),
        ("from_cache", "load(columns)"),  # the helper keeps it, so a wrapper around the helper would leave a copy
        ("of_a_dict", "load(columns)"),  # weight() leaves its other values alone, as they have other shapes
        ("from_map", "ttnn.empty((64, 32 * columns), ttnn.bfloat16, ttnn.TILE_LAYOUT, device)"),
    ],
)
def test_a_weight_is_wrapped_at_the_outermost_expression_whose_value_it_is(model, name, made_at):
    weight = model.weights[node_named(model, name).weight]
    assert not weight.why_fixed and written(weight.made_at) == made_at
    names = {"operator": "operator.weight", "Layer.w": "Layer.w", "of_a_dict": "state"}
    assert weight.name == names.get(name, weight.name)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("viewed", "ttnn.reshape at unusual.py"),
        ("of_a_view", "makes it of another tensor"),
        ("overwritten", "ttnn.copy at unusual.py"),
        ("squared", "uses it too"),
        ("beside_input", "also makes tensors that must stay"),
        ("of_twins", "also makes tensors that must stay"),
        ("bound", "a patch cannot change that call"),
        ("late", "after a trace"),
    ],
)
def test_a_weight_that_anything_else_could_see_stays_as_it_is(model, name, words):
    weight = model.weights[node_named(model, name).weight]
    assert words in weight.why_fixed and weight.made_at is None


def test_a_trace_is_a_phase_of_one_pass_without_its_warm_up(capture, model):
    nodes = [node for node in model.nodes if node.name and node.name.startswith("step.")]
    assert [(node.name, node.scenario, node.count, node.passes) for node in nodes] == [
        ("step.hidden", "trace 1", 1, 5),
        ("step.relu", "trace 1", 1, 5),
    ]
    assert nodes[0].board.l1_reserved_bytes > 0  # only its warm-up ran beside a tensor in L1
    assert node_named(model, "late").scenario == "untraced"
    assert capture.layers.filter(name="step.hidden")["count"].item() == 6
