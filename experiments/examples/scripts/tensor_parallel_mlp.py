"""Gated MLP blocks that two chips share, as on an n300. Each chip holds half of every weight."""

import argparse

import torch
import ttnn


def split(tensor, mesh, dim):
    mapper = ttnn.ShardTensorToMesh(mesh, dim=dim)
    return ttnn.from_torch(tensor, dtype=ttnn.bfloat8_b, layout=ttnn.TILE_LAYOUT, device=mesh, mesh_mapper=mapper)


class Block:
    def __init__(self, dim, mesh):
        hidden = dim * 7 // 2
        self.w_gate = split(torch.randn(1, 1, dim, hidden) / dim**0.5, mesh, dim=3)
        self.w_up = split(torch.randn(1, 1, dim, hidden) / dim**0.5, mesh, dim=3)
        self.w_down = split(torch.randn(1, 1, hidden, dim) / hidden**0.5, mesh, dim=2)

    def __call__(self, x):
        normed = ttnn.rms_norm(x, epsilon=1e-5)
        gate = ttnn.linear(normed, self.w_gate, activation="silu")
        up = ttnn.linear(normed, self.w_up)
        down = ttnn.linear(gate * up, self.w_down)
        return x + ttnn.all_reduce(down, cluster_axis=1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dim", type=int, default=4096)
    parser.add_argument("--layers", type=int, default=2)
    parser.add_argument("--tokens", type=int, default=32)
    options = parser.parse_args()

    ttnn.set_fabric_config(ttnn.FabricConfig.FABRIC_1D)
    mesh = ttnn.open_mesh_device(ttnn.MeshShape(1, 2))
    blocks = [Block(options.dim, mesh) for _ in range(options.layers)]
    x = ttnn.from_torch(
        torch.randn(1, 1, options.tokens, options.dim),
        dtype=ttnn.bfloat16,
        layout=ttnn.TILE_LAYOUT,
        device=mesh,
        mesh_mapper=ttnn.ReplicateTensorToMesh(mesh),
    )
    for block in blocks:
        x = block(x)
    print("output", ttnn.to_torch(x, mesh_composer=ttnn.ConcatMeshToTensor(mesh, dim=0))[0].shape)
    ttnn.close_mesh_device(mesh)


if __name__ == "__main__":
    main()
