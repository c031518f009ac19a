"""Real layer shapes, expanded from public models' dimensions by the reader of `config.json`."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

from autotune.readers.huggingface.deployment import Deployment
from autotune.readers.inputs import load_listing
from autotune.tables.rows import read_workload
from cost_models import Workload

KEYS = ("model_type", "hidden_size", "intermediate_size", "num_attention_heads", "num_key_value_heads", "vocab_size")
# name: the values of KEYS, the format of the weights, and how it is run
MODELS = {
    "Llama-3.2-1B": (("llama", 2048, 8192, 32, 8, 128256), "bf16", Deployment(seq_lens=(128, 4096))),
    "Llama-3.1-8B": (("llama", 4096, 14336, 32, 8, 128256), "bfp8", Deployment(seq_lens=(512, 2048))),
    "Llama-3.1-70B": (("llama", 8192, 28672, 64, 8, 128256), "bfp8", Deployment(seq_lens=(1024,), tensor_parallel=8)),
    "Qwen2.5-0.5B": (("qwen2", 896, 4864, 14, 2, 151936), "bf16", Deployment(seq_lens=(256, 1024))),
    "Qwen2.5-7B": (("qwen2", 3584, 18944, 28, 4, 152064), "bfp8", Deployment(seq_lens=(2048,), tensor_parallel=2)),
    "Mistral-7B": (("mistral", 4096, 14336, 32, 8, 32000), "bfp8", Deployment(seq_lens=(256,), tensor_parallel=4)),
    "Llama-2-13B": (("llama", 5120, 13824, 40, 40, 32000), "bf16", Deployment(seq_lens=(1024,), tensor_parallel=2)),
    "BERT-base": (("bert", 768, 3072, 12, 12, 30522), "bf16", Deployment(seq_lens=(128, 512))),
    "BERT-large": (("bert", 1024, 4096, 16, 16, 30522), "bfp8", Deployment(seq_lens=(384,))),
    "ViT-base": (("vit", 768, 3072, 12, 12, 0), "bf16", Deployment()),
}
ENCODER_BATCH = 8


def real_layers() -> list[Workload]:
    """One workload for each distinct shape, in a fixed order."""
    layers: dict[str, Workload] = {}
    with TemporaryDirectory() as folder:
        config = Path(folder, "config.json")
        for values, weights, deployment in MODELS.values():
            config.write_text(json.dumps(dict(zip(KEYS, values, strict=True)) | {"num_hidden_layers": 1}))
            flags = {"batch": ENCODER_BATCH} if values[0] in ("bert", "vit") else {}
            table = load_listing(config, cells=flags, deployment=deployment).table
            for row in table.drop_nulls("m").iter_rows(named=True):  # the other rows are not matmuls
                workload = read_workload(row | {"b_dtype": weights})
                layers.setdefault(workload.shape, workload)
    return list(layers.values())
