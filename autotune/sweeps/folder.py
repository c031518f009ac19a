"""Moved to `autotune.store`."""

from autotune.store.layer_table import LAYERS_FILE
from autotune.store.sweep_folder import LOOKUP_FILE

__all__ = ["LAYERS_FILE", "LOOKUP_FILE"]
