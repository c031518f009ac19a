"""A ViT-like encoder in ttnn, with the sizes of ViT-Base, fewer layers and random weights.

The residual stream stays in L1, so every matmul has less of L1 than it would have alone.
"""

import argparse

import torch
import ttnn

PATCHES, PATCH_VALUES, HEAD_DIM, CLASSES = 224, 768, 64, 1000  # 197 tokens, padded to whole tiles


def upload(tensor, device, dtype=ttnn.bfloat16):
    return ttnn.from_torch(tensor, dtype=dtype, layout=ttnn.TILE_LAYOUT, device=device)


class Linear:
    def __init__(self, inputs, outputs, device, activation=None):
        layer = torch.nn.Linear(inputs, outputs)
        self.weight = upload(layer.weight.detach().T, device, ttnn.bfloat8_b)
        self.bias = upload(layer.bias.detach().reshape(1, -1), device)
        self.activation = activation

    def __call__(self, x):
        return ttnn.linear(x, self.weight, bias=self.bias, activation=self.activation)


class Block:
    def __init__(self, dim, device):
        self.heads = dim // HEAD_DIM
        self.qkv, self.proj = Linear(dim, 3 * dim, device), Linear(dim, dim, device)
        self.fc1, self.fc2 = Linear(dim, 4 * dim, device, activation="gelu"), Linear(4 * dim, dim, device)

    def __call__(self, x):
        q, k, v = ttnn.transformer.split_query_key_value_and_split_heads(self.qkv(norm(x)), num_heads=self.heads)
        scores = q @ k
        context = ttnn.softmax(scores * HEAD_DIM**-0.5, dim=-1) @ v
        x = ttnn.add(x, self.proj(ttnn.transformer.concatenate_heads(context)))
        return ttnn.add(x, self.fc2(self.fc1(norm(x))))


def norm(x):
    return ttnn.layer_norm(x, epsilon=1e-6, memory_config=ttnn.DRAM_MEMORY_CONFIG)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dim", type=int, default=768)
    parser.add_argument("--layers", type=int, default=4)
    parser.add_argument("--images", type=int, default=8)
    options = parser.parse_args()

    device = ttnn.open_device(device_id=0, l1_small_size=24576)
    embed, classify = Linear(PATCH_VALUES, options.dim, device), Linear(options.dim, CLASSES, device)
    blocks = [Block(options.dim, device) for _ in range(options.layers)]

    patches = upload(torch.randn(options.images, PATCHES, PATCH_VALUES), device)
    embedded = embed(patches)
    x = ttnn.to_memory_config(embedded, ttnn.L1_MEMORY_CONFIG)
    for block in blocks:
        x = block(x)
    logits = classify(norm(x)[:, :1, :])
    print("classes", ttnn.to_torch(logits).argmax(-1).flatten().tolist())
    ttnn.close_device(device)


if __name__ == "__main__":
    main()
