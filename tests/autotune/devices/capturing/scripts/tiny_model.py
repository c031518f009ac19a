"""A block of three matmuls, small enough for the simulator.

The simulator's compiler cannot build ttnn's unary ops. Given a grid, ttnn applies the ReLU within the matmul.
"""

import torch
import ttnn

DIM, HIDDEN = 128, 256
torch.manual_seed(0)
device = ttnn.open_device(device_id=0)
w_up, w_side = (torch.randn(DIM, HIDDEN) / DIM**0.5 for _ in range(2))
w_down, bias = torch.randn(HIDDEN, DIM) / HIDDEN**0.5, torch.randn(1, HIDDEN)


def upload(tensor):
    return ttnn.to_device(ttnn.from_torch(tensor, dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT), device)


x = torch.randn(1, 1, 32, DIM)
on_device = upload(x)
up = ttnn.linear(on_device, upload(w_up), bias=upload(bias), activation="relu", core_grid=ttnn.CoreGrid(x=4, y=1))
side = on_device @ upload(w_side)
out = ttnn.matmul(up + side, upload(w_down))
ttnn.close_device(device)
