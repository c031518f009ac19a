"""A Llama-like decoder in ttnn: a prompt's prefill, and then traced decode steps for 32 users, on the same weights.

The sizes are those of Llama 3.1 8B, with fewer layers and random weights. Positions are not encoded.
"""

import argparse

import torch
import ttnn

USERS, HEAD_DIM, MAX_POSITIONS = 32, 128, 256
HIFI2 = ttnn.WormholeComputeKernelConfig(
    math_fidelity=ttnn.MathFidelity.HiFi2, math_approx_mode=False, packer_l1_acc=True
)
LOFI = ttnn.WormholeComputeKernelConfig(
    math_fidelity=ttnn.MathFidelity.LoFi, math_approx_mode=False, packer_l1_acc=True
)


def upload(tensor, device, dtype=ttnn.bfloat16):
    return ttnn.from_torch(tensor, dtype=dtype, layout=ttnn.TILE_LAYOUT, device=device)


def random_weight(rows, columns, device, dtype):
    return upload(torch.randn(rows, columns) / rows**0.5, device, dtype)


def project(x, weight, numerics=HIFI2):
    return ttnn.linear(x, weight, compute_kernel_config=numerics, dtype=ttnn.bfloat16)


class Attention:
    def __init__(self, dim, device):
        self.heads, self.kv_heads = dim // HEAD_DIM, max(dim // HEAD_DIM // 4, 1)
        self.wqkv = random_weight(dim, dim + 2 * self.kv_heads * HEAD_DIM, device, ttnn.bfloat8_b)
        self.wo = random_weight(dim, dim, device, ttnn.bfloat8_b)
        empty = torch.zeros(USERS, self.kv_heads, MAX_POSITIONS, HEAD_DIM)
        self.keys, self.values = upload(empty, device), upload(empty, device)

    def prefill(self, x):
        qkv = project(x, self.wqkv)
        q, k, v = ttnn.experimental.nlp_create_qkv_heads(
            qkv, num_heads=self.heads, num_kv_heads=self.kv_heads, transpose_k_heads=False
        )
        heads = ttnn.transformer.scaled_dot_product_attention(q, k, v, is_causal=True)
        return project(ttnn.experimental.nlp_concat_heads(heads), self.wo)

    def decode(self, x, positions):
        qkv = project(x, self.wqkv)
        q, k, v = ttnn.experimental.nlp_create_qkv_heads_decode(
            ttnn.to_memory_config(qkv, ttnn.L1_MEMORY_CONFIG),
            num_heads=self.heads,
            num_kv_heads=self.kv_heads,
            memory_config=ttnn.L1_HEIGHT_SHARDED_MEMORY_CONFIG,
        )
        ttnn.experimental.paged_update_cache(self.keys, k, update_idxs_tensor=positions)
        ttnn.experimental.paged_update_cache(self.values, v, update_idxs_tensor=positions)
        heads = ttnn.transformer.scaled_dot_product_attention_decode(
            q, self.keys, self.values, cur_pos_tensor=positions, memory_config=ttnn.DRAM_MEMORY_CONFIG
        )
        return project(ttnn.reshape(heads, x.shape), self.wo)


class MLP:
    def __init__(self, dim, device):
        hidden = dim * 7 // 2
        self.w_gate = random_weight(dim, hidden, device, ttnn.bfloat4_b)
        self.w_up = random_weight(dim, hidden, device, ttnn.bfloat4_b)
        self.w_down = random_weight(hidden, dim, device, ttnn.bfloat8_b)

    def __call__(self, x):
        gate = project(x, self.w_gate, LOFI)
        up = project(x, self.w_up, LOFI)
        hidden = ttnn.silu(gate) * up
        ttnn.deallocate(gate)
        ttnn.deallocate(up)
        return project(hidden, self.w_down)


class Decoder:
    def __init__(self, dim, layers, device):
        self.layers = [(Attention(dim, device), MLP(dim, device)) for _ in range(layers)]

    def prefill(self, x):
        for attention, mlp in self.layers:
            x = x + attention.prefill(ttnn.rms_norm(x, epsilon=1e-5))
            x = x + mlp(ttnn.rms_norm(x, epsilon=1e-5))
        return x

    def decode(self, x, positions):
        for attention, mlp in self.layers:
            x = x + attention.decode(ttnn.rms_norm(x, epsilon=1e-5), positions)
            x = x + mlp(ttnn.rms_norm(x, epsilon=1e-5))
        return x


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dim", type=int, default=4096)
    parser.add_argument("--layers", type=int, default=2)
    parser.add_argument("--prompt", type=int, default=128, help="tokens")
    parser.add_argument("--steps", type=int, default=16, help="tokens to decode")
    parser.add_argument("--no-trace", action="store_true", help="dispatch each step from the host")
    options = parser.parse_args()

    device = ttnn.open_device(device_id=0, trace_region_size=16 * 2**20)
    model = Decoder(options.dim, options.layers, device)
    prompt = upload(torch.randn(1, 1, options.prompt, options.dim), device)
    prefilled = model.prefill(prompt)

    tokens = upload(torch.randn(1, 1, USERS, options.dim), device)
    positions = ttnn.from_torch(torch.full((USERS,), options.prompt, dtype=torch.int32), device=device)

    def step():
        return model.decode(tokens, positions)

    step()  # compiles the kernels, which a trace may not do
    if options.no_trace:
        for _ in range(options.steps):
            decoded = step()
    else:
        trace = ttnn.begin_trace_capture(device, cq_id=0)
        decoded = step()
        ttnn.end_trace_capture(device, trace, cq_id=0)
        for _ in range(options.steps):
            ttnn.execute_trace(device, trace, cq_id=0, blocking=True)
        ttnn.release_trace(device, trace)
    print("prefill", ttnn.to_torch(prefilled).shape, "decode", ttnn.to_torch(decoded).shape)
    ttnn.close_device(device)


if __name__ == "__main__":
    main()
