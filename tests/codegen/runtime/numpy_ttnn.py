"""A stand-in for ttnn that computes with numpy, and shares, frees and traces memory as ttnn does.

A view shares its tensor's buffer, and so does the result of a move that has nothing to do. A buffer is freed with its
last tensor, or by deallocate. Freed memory reads as NaN. So does a buffer that was allocated after a trace was
captured, once that trace has run: ttnn gives no promise for those. A program config reads B in one layout only.
"""

import dataclasses
import enum
import itertools
import math
import weakref
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

DataType = enum.Enum("DataType", "BFLOAT16 FLOAT32")
BufferType = enum.Enum("BufferType", "DRAM L1")
TensorMemoryLayout = enum.Enum("TensorMemoryLayout", "INTERLEAVED WIDTH_SHARDED")
ShardOrientation = enum.Enum("ShardOrientation", "ROW_MAJOR")
MathFidelity = enum.Enum("MathFidelity", "HiFi2")
ThrottleLevel = enum.Enum("ThrottleLevel", "NO_THROTTLE", start=0)
device = SimpleNamespace(Arch=enum.Enum("Arch", "WORMHOLE_B0"))
bfloat16, TILE_LAYOUT = DataType.BFLOAT16, "tile"


class CoreCoord(NamedTuple):
    x: int
    y: int


class Tile:
    tile_shape, transpose_within_face, transpose_of_faces = (32, 32), False, False


@dataclasses.dataclass
class ShardSpec:
    grid: list
    shape: list
    orientation: ShardOrientation


@dataclasses.dataclass
class MemoryConfig:
    memory_layout: TensorMemoryLayout
    buffer_type: BufferType
    shard_spec: ShardSpec | None = None

    def is_sharded(self):
        return self.memory_layout is not TensorMemoryLayout.INTERLEAVED


DRAM_MEMORY_CONFIG = MemoryConfig(TensorMemoryLayout.INTERLEAVED, BufferType.DRAM)
L1_MEMORY_CONFIG = MemoryConfig(TensorMemoryLayout.INTERLEAVED, BufferType.L1)
L1_WIDTH_SHARDED_MEMORY_CONFIG = MemoryConfig(TensorMemoryLayout.WIDTH_SHARDED, BufferType.L1)


def num_cores_to_corerangeset(cores, grid, row_wise):
    return [CoreCoord(core % grid.x, core // grid.x) for core in range(cores)]


def corerange_to_cores(grid, row_wise):
    return grid


class WormholeComputeKernelConfig(SimpleNamespace):
    dst_full_sync_en, throttle_level = False, ThrottleLevel.NO_THROTTLE


class MatmulMultiCoreReuseMultiCastProgramConfig(SimpleNamespace):
    reads_sharded_b = False


class MatmulMultiCoreReuseMultiCastDRAMShardedProgramConfig(SimpleNamespace):
    reads_sharded_b = True


class StandInChip:
    def __init__(self):
        self.buffers, self.numbers, self.recording, self.refuses = weakref.WeakSet(), itertools.count(), None, False

    def id(self):
        return 0

    def arch(self):
        return device.Arch.WORMHOLE_B0

    def compute_with_storage_grid_size(self):
        return CoreCoord(8, 8)

    def dram_grid_size(self):
        return CoreCoord(12, 1)

    def run(self, kernel, *tensors):
        """A trace records the memory that a kernel touches, and does not keep it allocated."""
        memories = [tensor.buffer.values.reshape(tensor.shape) for tensor in tensors]
        if self.recording is None:
            kernel(*memories)
        else:
            self.recording.append((kernel, memories))


class StandInBuffer:
    def __init__(self, chip, size):
        self.values, self.is_allocated, self.tensors = np.full(size, np.nan), True, weakref.WeakSet()
        self.number = next(chip.numbers) if chip else None
        if chip:
            chip.buffers.add(self)

    def free(self):
        self.values[:], self.is_allocated = np.nan, False

    __del__ = free


class Tensor:
    layout, tile, dtype = TILE_LAYOUT, Tile(), bfloat16

    def __init__(self, shape, chip, memory, buffer=None):
        self.shape, self.chip, self.memory = tuple(shape), chip, memory
        self.buffer, self.spec = buffer or StandInBuffer(chip, math.prod(shape)), (self.shape, memory)
        self.buffer.tensors.add(self)

    def device(self):
        return self.chip

    def memory_config(self):
        return self.memory

    def volume(self):
        return math.prod(self.shape)

    logical_volume = volume

    def buffer_unique_id(self):
        return self.buffer.number

    def deallocate(self, force=False):
        if force or len(self.buffer.tensors) == 1:
            self.buffer.free()


def is_tensor_storage_on_device(tensor):
    return tensor.chip is not None


def _require_allocated(*tensors):
    if not all(tensor.buffer.is_allocated for tensor in tensors):
        raise RuntimeError("a tensor is not allocated")


def _host_copy(tensor, result):
    _require_allocated(tensor)
    if (tensor.chip or result.chip).recording is not None:
        raise RuntimeError("the host cannot be reached while a trace is captured")
    result.buffer.values[:] = tensor.buffer.values
    return result


def on_host(values):
    tensor = Tensor(values.shape, None, None)
    tensor.buffer.values[:] = values.ravel()
    return tensor


def from_device(tensor):
    return _host_copy(tensor, Tensor(tensor.shape, None, None))


def to_device(tensor, chip, memory_config=DRAM_MEMORY_CONFIG):
    return _host_copy(tensor, Tensor(tensor.shape, chip, memory_config))


def copy_host_to_device_tensor(source, target):
    _require_allocated(target)
    _host_copy(source, target)


def reshape(tensor, shape):
    _require_allocated(tensor)
    return Tensor(shape, tensor.chip, tensor.memory, tensor.buffer)


def to_memory_config(tensor, memory_config):
    _require_allocated(tensor)
    if memory_config == tensor.memory:
        return reshape(tensor, tensor.shape)
    result = Tensor(tensor.shape, tensor.chip, memory_config)
    tensor.chip.run(np.copyto, result, tensor)
    return result


def neg_(tensor):
    _require_allocated(tensor)
    tensor.chip.run(np.negative, tensor, tensor)
    return reshape(tensor, tensor.shape)


def _multiply(input_tensor_a, input_tensor_b, *, program_config=None, memory_config=DRAM_MEMORY_CONFIG, **numerics):
    a, b = input_tensor_a, input_tensor_b
    _require_allocated(a, b)
    if program_config and a.chip.refuses:
        raise RuntimeError("circular buffers clash with L1 buffers")
    is_misread = b.memory.is_sharded() != bool(program_config and program_config.reads_sharded_b)
    out = Tensor((*a.shape[:-1], b.shape[-1]), a.chip, memory_config)

    def kernel(a, b, out):
        out[...] = np.nan if is_misread else a @ b.reshape(b.shape[-2:])

    a.chip.run(kernel, a, b, out)
    return out


def begin_trace_capture(chip):
    chip.recording = []


def end_trace_capture(chip):
    trace, chip.recording = (chip.recording, next(chip.numbers)), None
    return trace


def execute_trace(chip, trace):
    kernels, later = trace
    for buffer in chip.buffers:
        if buffer.number > later:
            buffer.values[:] = np.nan
    for kernel, memories in kernels:
        kernel(*memories)


@dataclasses.dataclass
class StandInOperation:
    name: str
    function: object

    def __post_init__(self):
        self.__name__ = self.name

    def __call__(self, *args, **keywords):
        return self.function(*args, **keywords)


matmul, linear = (StandInOperation(name, _multiply) for name in ("ttnn.matmul", "ttnn.linear"))
decorators = SimpleNamespace(REGISTERED_OPERATIONS=[matmul, linear])
