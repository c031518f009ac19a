from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from autotune.readers.huggingface.deployment import Deployment
from autotune.readers.inputs import load_listing
from cost_models.errors import InputError

EXAMPLE = Path(__file__).parents[3] / "experiments/examples/grid.toml"


@pytest.fixture
def read(tmp_path):
    def table(text):
        (tmp_path / "grid.toml").write_text(text, encoding="utf-8")
        return load_listing(tmp_path / "grid.toml").table

    return table


@pytest.mark.parametrize(
    "text",
    [
        'shape = ["32x64x96", "64x64x64"]\nboard = ["n150", "p150"]\nbias = true',
        '[sweep]\nShapes = [[32, 64, 96], [64, 64, 64]]\nboards = ["n150", "p150"]\nbias = "yes"',
        'layer = [{m = 32, k = 64, n = 96}, {shape = [64, 64, 64]}]\nboard = ["n150", "p150"]\nbias = [1]',
    ],
)
def test_a_grid_is_the_product_of_its_lists(read, text):
    shapes = [("32", "64", "96"), ("64", "64", "64")]
    expected = [(*shape, board, "1") for shape in shapes for board in ("n150", "p150")]
    assert read(text).select("m", "k", "n", "board", "bias").rows() == expected


def test_alternatives_are_scenarios_and_layers_are_not():
    table = load_listing(EXAMPLE).table
    assert table.height == 12
    assert set(table["scenario"]) == {"b_dtype=bfp8, fidelity=HiFi2", "b_dtype=bfp4, fidelity=LoFi"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('b_dtyp = ["bf16"]', "did you mean b_dtype"),
        ('b_dtype = ["bf16", "int8"]', "b_dtype is 'int8'"),
        ('shape = ["32x64"]', "write MxKxN"),
        ('shape = "1x2x3"\nm = [4]', "m is set in two places"),
        ("m = []", "empty list"),
        ("m = [1,", "grid file"),
        ("", "it is empty"),
        ("\n".join(f"{name} = {list(range(1, 1001))}" for name in "mkn"), "1,000,000,000 points, past the limit"),
        ("m = " + "[" * 5000, "grid file"),
    ],
    ids=lambda value: value[:30],
)
def test_refusals(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_a_models_flags_are_not_silently_ignored():
    with pytest.raises(InputError, match="--seq-len"):
        load_listing(EXAMPLE, deployment=Deployment(seq_lens=(128,)))


SCALARS = st.sampled_from(["1", "-1", "1.5", "nan", "inf", "true", '"1x2x3"', '"bf16"', '""', "2024-01-01", "9" * 30])
VALUES = st.recursive(
    SCALARS, lambda v: st.lists(v, max_size=3).map(lambda e: f"[{','.join(e)}]") | v.map("{{k={}}}".format)
)
KEYS = st.sampled_from(["m", "shape", "device_grid", "name", "b_dtype", "other", '""', "scenario"])


@pytest.mark.slow
@settings(max_examples=300)
@given(text=st.text() | st.dictionaries(KEYS, VALUES).map(lambda keys: "\n".join(map("=".join, keys.items()))))
def test_any_text_gives_a_table_or_a_message(read, text):
    try:
        assert read(text).height
    except InputError as error:
        assert "grid.toml" in str(error)
