import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from autotune.readers.samples import read_samples
from autotune.tables.rows import read_row
from cost_models.errors import InputError
from cost_models.numerics.formula import predicted_error
from cost_models.numerics.samples import emulated_accuracy

CASE = read_row({"m": 32, "k": 100, "n": 40, "b_dtype": "bfp8", "fp32_acc": 1, "family": "mcast_2d"}).case()
WEIGHTS = (np.random.default_rng(0).integers(-255, 256, (100, 40)) / 64).astype(np.float32)  # exact in bf16


def safetensors(path, **tensors):
    """By the format's specification: github.com/huggingface/safetensors."""
    header, data = {"__metadata__": {"format": "pt"}}, b""
    for name, (dtype, array) in tensors.items():
        header[name] = {"dtype": dtype, "shape": array.shape, "data_offsets": [len(data), len(data) + array.nbytes]}
        data += array.tobytes()
    text = json.dumps(header).encode()
    path.write_bytes(len(text).to_bytes(8, "little") + text + data)
    return path


def test_every_way_of_saving_a_weight_gives_the_same_sample(tmp_path):
    arrays = {"plain": WEIGHTS, "fortran": np.asfortranarray(WEIGHTS), "big": WEIGHTS.astype(">f8")}
    arrays |= {"linear": WEIGHTS.T, "ttnn": WEIGHTS[None, None]}
    for name, array in arrays.items():
        np.save(tmp_path / name, array)
    upper_halves = (WEIGHTS.T.view(np.uint32) >> 16).astype(np.uint16)
    model = safetensors(tmp_path / "m.safetensors", up=("BF16", upper_halves), down=("F16", np.float16(WEIGHTS)))
    lone = safetensors(tmp_path / "one.safetensors", bias=("F32", WEIGHTS[0]), weight=("F32", WEIGHTS))
    expected = read_samples(CASE.workload, b=WEIGHTS).b
    assert {tuple(column) for patch in expected for column in patch[:100].T} == set(map(tuple, WEIGHTS.T))
    for source in (*(tmp_path / f"{name}.npy" for name in arrays), f"{model}:up", f"{model}:down", lone):
        assert (read_samples(CASE.workload, b=source).b == expected).all(), source


def test_each_assumption_is_said():
    assert read_samples(CASE.workload) is None
    notes = read_samples(CASE.workload, b=np.ones((5000, 100))).notes
    assert notes == (
        "A has no sample, and is taken to be standard normal",
        "the sample of B is 5000 x 100, and is read transposed",
        "1,024 of B's 5,000 sampled columns are used, spread evenly",
    )
    assert "is square" in read_samples(CASE.workload, np.ones(100), np.ones((100, 100))).notes[0]


def test_normal_samples_give_the_formulas_error_and_outliers_a_larger_one():
    draw = np.random.default_rng(1).standard_normal
    a, b = draw((64, 100)), draw((100, 256))
    assert emulated_accuracy(CASE, read_samples(CASE.workload, a, b)).error == pytest.approx(
        predicted_error(CASE), rel=0.1
    )
    b[:, ::16] *= 8  # one in each line that shares an exponent
    assert emulated_accuracy(CASE, read_samples(CASE.workload, a, b)).error > 1.2 * predicted_error(CASE)


def test_bad_samples_are_refused_with_the_fix(tmp_path):
    model = safetensors(tmp_path / "m.safetensors", up=("F32", WEIGHTS), down=("F8_E4M3", np.uint8(WEIGHTS > 0)))
    np.save(tmp_path / "objects.npy", np.array([{}]))
    np.savez(tmp_path / "zipped.npz", WEIGHTS)
    (tmp_path / "cut.safetensors").write_bytes(model.read_bytes()[:5000])
    for source, words in (
        (WEIGHTS[:64], "is 64 x 40, but K is 100"),
        (np.float32(1), "is one number"),
        (WEIGHTS * 0, "all zeros"),
        (WEIGHTS * np.nan, "holds NaN"),
        (WEIGHTS * 1j, "save it as float32"),
        (tmp_path / "absent.npy", "there is no file"),
        (tmp_path / "objects.npy", "numpy.save"),
        (tmp_path / "zipped.npz", "numpy.save"),
        (model, "holds 2 tensors; write m.safetensors:NAME, with a name such as 'up', 'down'"),
        (f"{model}:dow", "has no tensor 'dow'.*such as 'down'$"),
        (f"{model}:down", "is 'F8_E4M3'"),
        (f"{tmp_path}/cut.safetensors:up", "download it again"),
    ):
        with pytest.raises(InputError, match=words):
            read_samples(CASE.workload, b=source)


@settings(max_examples=100)
@given(st.sampled_from(["npy", "safetensors"]), st.integers(0, 127), st.binary(min_size=1, max_size=3))
def test_a_damaged_header_is_read_or_refused(tmp_path_factory, suffix, place, damage):
    path = tmp_path_factory.getbasetemp() / f"damaged.{suffix}"
    np.save(path, WEIGHTS) if suffix == "npy" else safetensors(path, weight=("F32", WEIGHTS))
    whole = path.read_bytes()
    path.write_bytes(whole[:place] + damage + whole[place + len(damage) :])
    try:
        assert np.isfinite(read_samples(CASE.workload, b=path).b).all()
    except InputError as refusal:
        assert "sample" in str(refusal) or str(path) in str(refusal)
