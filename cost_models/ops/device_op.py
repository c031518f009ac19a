"""One op as the device runs it, in the terms that a profile and a captured graph share."""

from dataclasses import dataclass

from cost_models.vocabulary import Memory


@dataclass(frozen=True, kw_only=True)
class OpTensor:
    """An input or an output of a device op. On a mesh, the shape is that of one chip's part."""

    shape: tuple[int, ...]
    dtype: str = "bf16"
    is_tiled: bool = True
    memory: Memory = Memory.DRAM_INTERLEAVED
    shard_cores: int | None = None
    shard_shape: tuple[int, int] | None = None  # in elements


@dataclass(frozen=True, kw_only=True)
class DeviceOp:
    name: str  # as the profiler has it, such as "LayerNormDeviceOperation"
    inputs: tuple[OpTensor, ...] = ()
    outputs: tuple[OpTensor, ...] = ()
    attributes: str = ""  # as ttnn prints them
