"""Starts wolfpine 2.2 for either vendor driver, with the gaps closed that a matmul meets.

It runs in the toolchain's Python and imports nothing of autotune. Kernels and firmware run unchanged.
"""
