import numpy as np
import pytest

from autotune.devices.bench.ttnn_runner import reference as checking

PLAIN = {"transpose_a": False, "transpose_b": False, "activation": "none"}


def operands(m, k, n):
    return checking.draw([1, 2, m, k], [0]), checking.draw([1, 1, k, n], [1], summed=k)


@pytest.mark.parametrize("k", [1, 64, 5000])
def test_inputs_have_three_bits_and_give_outputs_of_about_unit_size(k):
    a, b = operands(64, k, 256)
    for values in (a, b):
        steps = np.abs(values) * 7 / np.abs(values).max()
        assert (steps == steps.round()).all()
    assert 0.4 < (a @ b).std() < 2.5


@pytest.mark.parametrize("sampled", [False, True])
def test_any_one_wrong_tile_is_found_though_the_correlation_passes(sampled, monkeypatch):
    if sampled:
        monkeypatch.setattr(checking, "WHOLE_CHECK_MACS", 0)
    a, b = operands(129, 64, 200)
    expected = checking.reference(a, b, None, PLAIN, [0])
    assert len(expected.rows) <= 10 if sampled else len(expected.rows) == 129
    product = a @ b
    assert expected.compare(product * 1.01, 0.99, 0.1)[1] is None
    for batch, row, column in np.ndindex(2, 5, 7):
        output = product.copy()
        output[0, batch, 32 * row : 32 * row + 32, 32 * column : 32 * column + 32] *= 0.4
        pcc, fault = expected.compare(output, 0.99, 0.1)
        assert pcc > 0.99 and f"tile ({row}, {column}) of batch {batch}" in fault


@pytest.mark.parametrize("spoil", [np.zeros_like, np.negative, lambda x: 2 * x, lambda x: x + 1, lambda x: x * np.nan])
def test_a_wrong_output_fails(spoil):
    a, b = operands(40, 64, 40)
    assert checking.reference(a, b, None, PLAIN, [0]).compare(spoil(a @ b), 0.99, 0.1)[1]


@pytest.mark.parametrize("activation", ["relu", "gelu", "silu"])
def test_a_missing_activation_fails(activation):
    a, b = operands(64, 64, 64)
    assert checking.reference(a, b, None, PLAIN | {"activation": activation}, [0]).compare(a @ b, 0.99, 0.1)[1]
