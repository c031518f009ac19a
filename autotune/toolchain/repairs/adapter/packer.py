"""Packer L1 accumulation, which wolfpine ignores: it overwrites the partial sums without a word."""

import struct
from typing import Any

from framework.pe.tensix.backends.packer import PackerUnit

from .patching import Method, patch

FLOAT32, BFLOAT16 = 0, 5  # the hardware's data format codes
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


def accumulate_in_l1() -> None:
    @patch(PackerUnit, "handle_pacr")
    def _(original: Method, packer: Any, instruction: Any, thread: int, arguments: Any) -> Any:
        backend, memory = packer.backend, packer.backend.addressable_memory
        state = backend.getThreadConfigValue(thread, "CFG_STATE_ID_StateID")
        if packer.getConfigValue(state, "THCON_SEC0_REG1_Pack_L1_Acc"):
            if packer.getConfigValue(state, "THCON_SEC0_REG1_Out_data_format") not in (FLOAT32, BFLOAT16):
                raise NotImplementedError("packer L1 accumulation in a format other than fp32 or bf16")
            backend.addressable_memory = AccumulatingMemory(memory)
        try:
            return original(packer, instruction, thread, arguments)
        finally:
            backend.addressable_memory = memory
