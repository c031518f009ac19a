"""A simulator's driver opens a TCP port before it starts the simulator, and obeys whoever connects."""

import ipaddress
import socket
from collections.abc import Mapping

from cost_models.errors import InputError


def require_own_simulator_on_loopback(environment: Mapping[str, str]) -> None:
    """Refuse a simulator whose port may not be on loopback.

    Only newer drivers heed TT_SIMULATOR_LOCALHOST, and this one's release is unknown.
    """
    simulator = environment.get("TT_METAL_SIMULATOR")
    if simulator and not simulator.endswith(".so"):  # ttsim is a library, and opens no port
        require_loopback(socket.gethostname())
        if "TT_SIMULATOR_LOCALHOST" in environment:
            require_loopback("localhost")


def require_loopback(host: str) -> None:
    try:
        addresses = sorted({str(entry[4][0]) for entry in socket.getaddrinfo(host, None)})
    except OSError:
        addresses = []
    if not addresses or not all(ipaddress.ip_address(address).is_loopback for address in addresses):
        raise InputError(
            f"the simulator was not started: its driver would listen on {host}, which here is "
            f"{', '.join(addresses) or 'unknown'} and not loopback; map {host} to 127.0.0.1 in /etc/hosts"
        )
