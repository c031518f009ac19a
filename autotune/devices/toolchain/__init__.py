"""The card-free toolchain: TT-Metalium, ttnn and a simulator, in a folder of their own."""
