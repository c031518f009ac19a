"""The kinds of call that the runner tells apart by their names."""

import re

THROTTLE_VARIABLE = "TT_MM_THROTTLE_PERF"  # slows every matmul of the process
MULTIPLIES = re.compile(r"(?<!_for_)matmul|[._]linear|addmm|bmm|_mm$")  # also ops such as sparse_matmul
ATTENTION = re.compile(r"\.(chunked_)?scaled_dot_product_attention$")
TO_HOST = re.compile(r"\.(to_torch\w*|from_device|cpu|to_numpy|to_list|item|copy_device_to_host_tensor)$")


def may_be_tuned(name: str) -> bool:
    """The replay counts these calls, to know when it has passed the last that was captured."""
    return bool(MULTIPLIES.search(name) or ATTENTION.search(name))
