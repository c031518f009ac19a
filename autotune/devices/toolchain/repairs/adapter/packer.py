"""Two stages of the packer that wolfpine ignores without a word: ReLU, and then accumulation in L1."""

import struct
from collections.abc import Callable
from functools import partial
from typing import Any

from framework.pe.tensix.backends.packer import PackerUnit

from .patching import Method, patch

FLOAT32, BFLOAT16 = 0, 5  # the hardware's data format codes
NO_RELU, ZERO_RELU, MIN_THRESHOLD_RELU = 0, 1, 2
SIGN_BIT = 0x80  # of a datum's last byte
HALF_OF_BFLOAT16_STEP = 0x8000


class AccumulatingMemory:
    """Adds each value that is written to the one that is there. Its rounding is close to a card's, not bit-exact."""

    def __init__(self, memory: Any) -> None:
        self.memory = memory

    def write(self, address: int, data: bytes) -> None:
        size = len(data)
        total = _to_float(data) + _to_float(self.memory.read(address, size))
        (bits,) = struct.unpack("<I", struct.pack("<f", total))
        self.memory.write(address, struct.pack("<I", bits + (HALF_OF_BFLOAT16_STEP if size == 2 else 0))[-size:])


def _to_float(data: bytes) -> float:
    """A bfloat16 is the high half of a float32."""
    return float(struct.unpack("<f", bytes(data).rjust(4, b"\0"))[0])


class RectifyingMemory:
    def __init__(self, memory: Any) -> None:
        self.memory = memory

    def write(self, address: int, data: bytes) -> None:
        self.memory.write(address, bytes(len(data)) if data[-1] & SIGN_BIT else data)


def rectify_and_accumulate() -> None:
    @patch(PackerUnit, "handle_pacr")
    def _(original: Method, packer: Any, instruction: Any, thread: int, arguments: Any) -> Any:
        backend, memory = packer.backend, packer.backend.addressable_memory
        setting = partial(packer.getConfigValue, backend.getThreadConfigValue(thread, "CFG_STATE_ID_StateID"))
        backend.addressable_memory = _through_stages(memory, setting)
        try:
            return original(packer, instruction, thread, arguments)
        finally:
            backend.addressable_memory = memory


def _through_stages(memory: Any, setting: Callable[[str], int]) -> Any:
    """wolfpine's packer writes one datum at a time, so each stage can be a wrapper of its memory."""
    accumulates = setting("THCON_SEC0_REG1_Pack_L1_Acc")
    relu = setting("STACC_RELU_ApplyRelu") & 3
    if (accumulates or relu) and setting("THCON_SEC0_REG1_Out_data_format") not in (FLOAT32, BFLOAT16):
        raise NotImplementedError("packer ReLU or L1 accumulation in a format other than fp32 or bf16")
    if relu not in (NO_RELU, ZERO_RELU) and (relu, setting("STACC_RELU_ReluThreshold")) != (MIN_THRESHOLD_RELU, 0):
        raise NotImplementedError("packer ReLU with a threshold")
    memory = AccumulatingMemory(memory) if accumulates else memory
    return RectifyingMemory(memory) if relu else memory
