"""Plans as ttnn calls: in Python source, in MLIR, and as the entries of tuned_matmuls.py."""
