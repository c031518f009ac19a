"""Moved to `autotune.store.folders`."""

from autotune.store.folders import Folder, damaged, open_folders

__all__ = ["Folder", "damaged", "open_folders"]
