"""A setting of Python's garbage collector, for the processes that are our own."""

import atexit
import gc

OBJECTS_BETWEEN_COLLECTIONS = 400_000  # more than the imports make


def collect_seldom() -> None:
    """A search makes millions of small values, and hardly any cycles."""
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # which spares the exit a last collection of them all
