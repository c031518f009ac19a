"""The file that `autotune capture` writes, and the `Model` that it holds."""
