"""The kinds of call that the runner tells apart by their names."""

import math
import re
from collections.abc import Sequence

MODULE = "tuned_matmuls"
THROTTLE_VARIABLE = "TT_MM_THROTTLE_PERF"  # slows every matmul of the process
MULTIPLIES = re.compile(r"(?<!_for_)matmul|[._]linear|addmm|bmm|_mm$")  # also ops such as sparse_matmul
ATTENTION = re.compile(r"\.(chunked_)?scaled_dot_product_attention$")
TO_HOST = re.compile(r"\.(to_torch\w*|from_device|cpu|to_numpy|to_list|item|copy_device_to_host_tensor)$")


def may_be_tuned(name: str) -> bool:
    """The replay counts these calls, to know when it has passed the last that was captured."""
    return bool(MULTIPLIES.search(name) or ATTENTION.search(name))


def shapes_key(shapes: Sequence[Sequence[int]]) -> str:
    """The batches, rows and columns of a call's first two tensors. A check knows a call that is not tuned by them."""
    sides = [(1, 1, *shape) for shape in (*shapes, *shapes)[:2]]
    return " by ".join(f"{math.prod(shape[:-2])}x{shape[-2]}x{shape[-1]}" for shape in sides)
