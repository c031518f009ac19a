"""Holds predicted decode rates against those that Tenstorrent publishes: `python -m experiments.decode_rates`.

The published rates are those of tt_transformers for one user over 200 tokens (tt-metal, models/tt_transformers/PERF.md,
October 2025). No constant is fitted to them. It takes about a minute.
"""

import json
import re
import tempfile
from pathlib import Path
from typing import Any

from autotune import Deployment, sweep
from experiments.pages import ROOT, rewrite, table

EXAMPLE = ROOT / "experiments/examples/llama-3.1-8b"
CONTEXT_LEN = 256  # a short prompt, and the 200 tokens
SIZES = ("hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads", "head_dim")
MODELS = {
    "Llama-3.2-1B": (2048, 8192, 16, 32, 64),
    "Llama-3.1-8B": (4096, 14336, 32, 32, 128),
    "Llama-3.1-70B": (8192, 28672, 80, 64, 128),
}
PUBLISHED = {  # tokens a second, by the number of Wormhole chips
    "Llama-3.2-1B": {1: 87.8, 2: 105.9, 8: 119.8},
    "Llama-3.1-8B": {1: 28.3, 2: 44.2, 8: 64.3},
    "Llama-3.1-70B": {8: 16.6},
}
OP_GAP_MS = 0.00065  # between two queued ops on Wormhole, in public profiles


def predicted(folder: Path, model: str, chips: int) -> tuple[dict[str, Any], int]:
    """The total and the number of ops, with tt_transformers' formats and placements and our own configs."""
    config = json.loads((EXAMPLE / "config.json").read_text("utf-8")) | dict(zip(SIZES, MODELS[model], strict=True))
    (folder / "config.json").write_text(json.dumps(config), "utf-8")
    rules = (EXAMPLE / "tt_transformers.toml").read_text("utf-8")
    (folder / "rules.toml").write_text(_any_grid(rules), "utf-8")
    deployment = Deployment(phases=("decode",), decode_batches=(1,), tensor_parallel=chips, rules=folder / "rules.toml")
    result = sweep(folder, out=folder / "out", board="n150", deployment=deployment, context_len=CONTEXT_LEN)
    return result.totals.row(0, named=True), int(result.ops["count"].sum())


def _any_grid(rules: str) -> str:
    """The example's grids suit only its own sizes, so the search chooses the cores that hold each input."""
    kept = re.sub(r"a_shard_grid = .*\n", "", rules).split("[[layers]]")
    return "[[layers]]".join(rule for rule in kept if re.search(r"^(?!match|phase)\w+ =", rule, re.MULTILINE))


def main() -> None:
    rows = []
    for model, rates in PUBLISHED.items():
        for chips, rate in rates.items():
            with tempfile.TemporaryDirectory() as folder:
                total, ops = predicted(Path(folder), model, chips)
            device_ms, published_ms = total["model_after_ns"] / 1e6, 1000 / rate
            times_ms = published_ms, device_ms, ops * OP_GAP_MS, published_ms - device_ms - ops * OP_GAP_MS
            rows.append(
                (model, chips, rate, f"{total['tokens_per_s_after']:.1f}", *(f"{each:.1f}" for each in times_ms))
            )
    titles = "Published tokens a second", "Predicted", "Published ms", "Predicted ms", "Gaps, ms", "Left over, ms"
    rewrite("reference/errors.md", "rates", table(("Model", "Chips", *titles), rows))


if __name__ == "__main__":
    main()
