"""What the two pinned releases' drivers need of a simulator, and wolfpine does not give."""

import struct
from typing import Any

import pynng
from framework.bridge import EthCore
from framework.network.tt_noc import NUI

from .patching import Method, patch

ETHERNET_FIRMWARE_VERSION_AT = 0x210
ETHERNET_FIRMWARE_6_9_0 = struct.pack("<I", 0x06069000)
COMMAND_BUFFER_BYTES, COMMAND_BUFFERS = 0x800, 4
NOC_BRCST_EXCLUDE = 0x2C
QUIET_MS = 200


def listen_instead_of_dialling() -> None:
    """0.59's driver dials a unix socket, where later ones listen."""

    @patch(pynng, "Pair1")
    def _(original: Method, dial: str) -> Any:
        return original(listen=dial, recv_max_size=0)


def wake_a_quiet_driver() -> None:
    """Before it exits, 0.81.1's driver waits 5 s for one more message. It ignores an empty one."""

    @patch(pynng.Socket, "recv")
    def _(original: Method, socket: Any) -> Any:
        socket.recv_timeout = QUIET_MS
        while True:
            try:
                return original(socket)
            except pynng.Timeout:
                socket.send(b"")


def answer_ethernet_version() -> None:
    @patch(EthCore, "read")
    def _(original: Method, core: Any, address: int, size: int) -> Any:
        asked = (address, size) == (ETHERNET_FIRMWARE_VERSION_AT, 4)
        return ETHERNET_FIRMWARE_6_9_0 if asked else original(core, address, size)


def accept_empty_multicast_exclusion() -> None:
    """0.59's Blackhole multicast clears a register that wolfpine lacks. Zero excludes nothing."""

    @patch(NUI, "write")
    def _(original: Method, interface: Any, address: int, value: bytes, size: int | None = None) -> None:
        command_buffer, register = divmod(address, COMMAND_BUFFER_BYTES)
        if not (command_buffer < COMMAND_BUFFERS and register == NOC_BRCST_EXCLUDE and not any(value)):
            original(interface, address, value, size)
