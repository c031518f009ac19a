"""A layout as a ttnn memory config, in Python source."""

from codegen.ttnn_calls.python_source import call
from cost_models.plans.layouts import Layout
from cost_models.vocabulary import TILE_SIDE, Memory

DRAM_CONFIG = "ttnn.DRAM_MEMORY_CONFIG"
_INTERLEAVED = {Memory.DRAM_INTERLEAVED: DRAM_CONFIG, Memory.L1_INTERLEAVED: "ttnn.L1_MEMORY_CONFIG"}


def memory_config(layout: Layout, *, with_shards: bool = True) -> str:
    """ttnn shards a matmul's output itself, so that config needs no shards."""
    memory = layout.memory
    if memory in _INTERLEAVED:
        return _INTERLEAVED[memory]
    if memory.in_l1 and not with_shards:
        return f"ttnn.{memory.upper()}_MEMORY_CONFIG"
    buffer_type, kind = memory.upper().split("_", 1)
    arguments = [f"ttnn.TensorMemoryLayout.{kind}", f"ttnn.BufferType.{buffer_type}"]
    if with_shards:
        grid = f"ttnn.CoreCoord({layout.grid_x}, {layout.grid_y})"
        cores = f"ttnn.num_cores_to_corerangeset({layout.cores}, {grid}, {not layout.by_columns})"
        shape = [int(layout.height) * TILE_SIDE, int(layout.width) * TILE_SIDE]
        arguments.append(call("ttnn.ShardSpec", [cores, shape, f"ttnn.ShardOrientation.{layout.orientation.name}"], {}))
    return call("ttnn.MemoryConfig", arguments, {})
