"""Tuning across layers: which option each matmul takes, when tensors and weights join them."""
