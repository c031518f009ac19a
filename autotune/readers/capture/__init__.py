"""The file that `autotune capture` writes, and the listing of matmuls that it holds."""
