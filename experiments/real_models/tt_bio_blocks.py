"""One block of tt-bio's ESMC-600M or of its pairformer, with weights of zeros. It needs ttnn 0.68.0."""

import sys

import torch
from tt_bio import tenstorrent

# tt-bio chooses its kernels' root as it is imported, which must come before ttnn's own import.
import ttnn  # isort: skip

SEQUENCES, RESIDUES, PAIR_TOKENS = 4, 1024, 256
device = tenstorrent._device = ttnn.open_device(device_id=0)  # its own opener takes locks on the host's cards
numerics = ttnn.init_device_compute_kernel_config(
    device.arch(), math_fidelity=ttnn.MathFidelity.HiFi4, fp32_dest_acc_en=True, packer_l1_acc=True
)


def activation(*shape):
    return ttnn.from_torch(torch.zeros(shape), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT, device=device)


def esmc(width=1152, inner=3072, heads=18, layers=36):
    from tt_bio.esmc import Block, rope_tables

    vectors = ["attn.q_ln.weight", "attn.k_ln.weight"]
    vectors += [f"{norm}.0.{part}" for norm in ("attn.layernorm_qkv", "ffn") for part in ("weight", "bias")]
    shapes = dict.fromkeys(vectors, (width,)) | {
        "attn.layernorm_qkv.1.weight": (3 * width, width),
        "attn.out_proj.weight": (width, width),
        "ffn.1.weight": (2 * inner, width),
        "ffn.3.weight": (width, inner),
    }
    block = Block(heads, layers, {name: torch.zeros(shape) for name, shape in shapes.items()}, numerics)
    block(activation(SEQUENCES, RESIDUES, width), *rope_tables(RESIDUES, width // heads, device=device))


def pairformer(single=384, pair=128):
    from tt_bio.reference import PairformerLayer

    weights = PairformerLayer(single, pair, v2=True).state_dict()
    layer = tenstorrent.PairformerLayer(32, 4, single // 16, 16, True, weights, numerics)
    layer(activation(1, PAIR_TOKENS, single), activation(1, PAIR_TOKENS, PAIR_TOKENS, pair))


{"esmc": esmc, "pairformer": pairformer}[sys.argv[1]]()
