"""wolfpine raises on a division by zero. RISC-V defines its result, and ttnn's element-wise kernels make one."""

from typing import Any

from framework.pe.rv.isa.m_isa import RV_M_ISA

from .patching import Method, patch

ALL_ONES = 2**32 - 1


def divide_by_zero() -> None:
    @patch(RV_M_ISA, "run")
    def _(original: Method, registers: Any, memory: Any, snoop: Any, instruction: int) -> Any:
        try:
            return original(registers, memory, snoop, instruction)
        except ZeroDivisionError:
            is_remainder = instruction >> 13 & 1
            dividend = registers[instruction >> 15 & 31].read_uint()
            registers[instruction >> 7 & 31].write((dividend if is_remainder else ALL_ONES).to_bytes(4, "little"))
            return True
