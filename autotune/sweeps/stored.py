"""Moved to `autotune.store.sweeps`."""

from autotune.store.sweeps import Sweep, read_sweep

__all__ = ["Sweep", "read_sweep"]
