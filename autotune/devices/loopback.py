"""A simulator's driver opens a TCP port before it starts the simulator, and obeys whoever connects."""

import ipaddress
import socket
from collections.abc import Mapping

from cost_models.errors import InputError


def simulator_driver_hosts(environment: Mapping[str, str]) -> list[str]:
    """Where the driver of an unknown release may listen: older ones ignore TT_SIMULATOR_LOCALHOST."""
    return [socket.gethostname(), *["localhost"] * ("TT_SIMULATOR_LOCALHOST" in environment)]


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
