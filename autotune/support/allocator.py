"""A setting of the C library's allocator that makes batches of numpy arithmetic faster."""

import numpy as np

LARGER_THAN_ANY_BATCH_BYTES = 16 * 2**20


def keep_freed_memory() -> None:
    """Stop glibc from handing a batch's temporaries back to the system, only to fault them in again for the next.

    Freeing one larger block raises its threshold for that, for the rest of the process (M_MMAP_THRESHOLD in
    `man mallopt`). The block's pages are never touched, and other allocators ignore it.
    """
    np.empty(LARGER_THAN_ANY_BATCH_BYTES, dtype=np.uint8)
