import pytest

from autotune.support.text import folded


@pytest.mark.parametrize(
    ("name", "width", "lines"),
    [
        ("Decoder.prefill/MLP.gate", 24, ["Decoder.prefill/MLP.gate"]),
        ("Decoder.prefill/MLP.gate", 19, ["Decoder.prefill/", "MLP.gate"]),
        ("Decoder.prefill/MLP.gate", 8, ["Decoder.", "prefill/", "MLP.gate"]),
        ("1234.567 µs", 6, ["1234.567 µs"]),
    ],
)
def test_a_long_name_is_broken_between_its_words_and_a_number_never(name, width, lines):
    assert folded(name, width).splitlines() == lines
