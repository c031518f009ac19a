"""Opens the device, then loads inputs or runs a config for each line of JSON on standard input, until that ends.

Each answer is the file `reply.json`, since ttnn's own messages take both output streams.
"""

import json
import os
import sys
from importlib import metadata
from pathlib import Path
from typing import Any

os.dup2(sys.stderr.fileno(), sys.stdout.fileno())

import ttnn  # noqa: E402

from .bench import Bench  # noqa: E402

TRACE_REGION_BYTES = 32 * 2**20  # tt-metal's own tests fit a trace of 100 matmuls in 2 MB


def reply(answer: dict[str, Any]) -> None:
    partial = Path("reply.partial")
    partial.write_text(json.dumps(answer))
    partial.replace("reply.json")


def device_kind() -> str:
    """The kind of device, decided as TT-Metalium does, so that no flag can pass a simulator off as a card."""
    if "TT_METAL_SIMULATOR" in os.environ:
        return "simulator"
    return "mock" if "TT_METAL_MOCK_CLUSTER_DESC_PATH" in os.environ else "card"


def ttnn_version() -> str | None:
    try:
        return metadata.version("ttnn")
    except metadata.PackageNotFoundError:  # a checkout on PYTHONPATH
        return getattr(ttnn, "__version__", None)


def serve(device_id: int) -> None:
    kind = device_kind()
    device = ttnn.open_device(device_id=device_id, trace_region_size=TRACE_REGION_BYTES * (kind == "card"))
    device.enable_program_cache()
    grid = device.compute_with_storage_grid_size()
    chip = {"chip": device.arch().name, "grid": [grid.x, grid.y], "dram_banks": device.dram_grid_size().x}
    reply({"kind": kind, "ttnn_version": ttnn_version(), **chip})
    bench = Bench(device, kind)
    for request in map(json.loads, sys.stdin):
        reply(bench.load(request["load"]) if "load" in request else bench.run(request))
    ttnn.close_device(device)


if __name__ == "__main__":
    serve(int(sys.argv[1]))
