"""Tenstorrent's profiler files."""
