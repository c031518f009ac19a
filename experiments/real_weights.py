"""The error on a pretrained model's tensors, beside the predicted one: `python -m experiments.real_weights`.

Downloads distilgpt2 (350 MB; Hugging Face, Apache 2.0), runs it in numpy on the words of this project's licence, and
gives the inputs of its MLPs to the emulator. Rewrites the table in docs/reference/rounding.md.
It needs the `experiments` extra.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file
from scipy.special import softmax

from autotune.devices.bench.ttnn_runner.reference import activated
from autotune.readers.samples import read_samples
from autotune.tables.rows import read_row
from cost_models.numerics.advice import percent
from cost_models.numerics.formula import predicted_error
from cost_models.numerics.samples import emulated_accuracy
from experiments.pages import ROOT, rewrite, table

MODEL, LAYERS, HEADS, TOKENS = "distilbert/distilgpt2", 6, 12, 256
SETTINGS = {
    "bf16 weights, HiFi2": {},
    "bfp8 weights, HiFi2": {"b_dtype": "bfp8"},
    "bfp8 weights and activations, HiFi2": {"a_dtype": "bfp8", "b_dtype": "bfp8"},
    "bfp8 weights, LoFi": {"b_dtype": "bfp8", "fidelity": "LoFi"},
    "bfp4 weights, LoFi": {"b_dtype": "bfp4", "fidelity": "LoFi"},
}


def mlp_inputs(weights: dict[str, np.ndarray], tokens: list[int]) -> Iterator[tuple[str, np.ndarray]]:
    """The name of each MLP weight, and the activations that it is multiplied by."""

    def linear(x: np.ndarray, name: str) -> np.ndarray:
        return x @ weights[f"{name}.weight"] + weights[f"{name}.bias"]

    def norm(x: np.ndarray, name: str) -> np.ndarray:
        standard = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)
        return standard * weights[f"{name}.weight"] + weights[f"{name}.bias"]

    x = weights["transformer.wte.weight"][tokens] + weights["transformer.wpe.weight"][:TOKENS]
    for layer in (f"transformer.h.{number}" for number in range(LAYERS)):
        heads = linear(norm(x, f"{layer}.ln_1"), f"{layer}.attn.c_attn").reshape(TOKENS, 3, HEADS, -1)
        query, key, value = heads.transpose(1, 2, 0, 3)
        scores = np.where(np.tri(TOKENS), query @ key.swapaxes(1, 2) / key.shape[-1] ** 0.5, -np.inf)
        x = x + linear((softmax(scores, axis=-1) @ value).swapaxes(0, 1).reshape(TOKENS, -1), f"{layer}.attn.c_proj")
        normed = norm(x, f"{layer}.ln_2")
        hidden = activated(linear(normed, f"{layer}.mlp.c_fc"), "gelu")
        yield from ((f"{layer}.mlp.c_fc.weight", normed), (f"{layer}.mlp.c_proj.weight", hidden))
        x = x + linear(hidden, f"{layer}.mlp.c_proj")


def main() -> None:
    path = hf_hub_download(MODEL, "model.safetensors")
    vocabulary = json.loads(Path(hf_hub_download(MODEL, "vocab.json")).read_text(encoding="utf-8"))
    words = (f"\u0120{word}" for word in re.findall(r"\w+", (ROOT / "LICENSE").read_text()))  # its mark of a space
    weights = load_file(path)
    inputs = dict(mlp_inputs(weights, [vocabulary[word] for word in words if word in vocabulary][:TOKENS]))
    rows = []
    for title, cells in SETTINGS.items():
        errors = []
        for name, a in inputs.items():
            k, n = weights[name].shape
            case = read_row({"m": TOKENS, "k": k, "n": n, "family": "mcast_2d", "in0_block_w": 4} | cells).case()
            samples = (read_samples(case.workload, each, f"{path}:{name}") for each in (None, a))
            errors.append([predicted_error(case), *(emulated_accuracy(case, each).error for each in samples)])
        ranges = (f"{percent(min(column))} to {percent(max(column))}" for column in zip(*errors, strict=True))
        rows.append((title, *ranges))
    titles = ("Numerics", "Predicted", "On the weights", "On the weights and activations")
    rewrite("reference/rounding.md", "weights", table(titles, rows))


if __name__ == "__main__":
    main()
