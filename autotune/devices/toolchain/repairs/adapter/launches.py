"""Running each launch to its end, with all cores starting on the same cycle."""

from typing import Any

from framework.bridge import Device
from framework.device.deadlock import DeadlockDetector

from .patching import Method, patch

GO_MESSAGE_BYTES = 4  # the last of which is the signal
SIGNAL_GO, SIGNAL_DONE = 0x80, 0
STEP_CYCLES = 100


class Deadlock(Exception):
    pass


def run_launches_whole() -> None:
    """Time passes only when the host waits for a launch or polls a worker, and not on every message."""
    running: dict[tuple[int, int], int] = {}  # the address of each core's go message

    @patch(Device, "write")
    def _(original: Method, device: Any, core: tuple[int, int], address: int, data: bytes) -> None:
        device.write_without_pump(core, address, data)
        if core in device._brisc_running and len(data) == GO_MESSAGE_BYTES and data[-1] == SIGNAL_GO:
            running[core] = address

    @patch(DeadlockDetector, "_report")
    def _(original: Method, detector: Any, cycle: int, active: list[Any]) -> None:
        """wolfpine only warns, and also when all cores are idle between launches."""
        if running:
            original(detector, cycle, active)
            tiles = {core: tile for core, tile, _ in detector.tile_cores}
            places = ", ".join(str(tiles[core].get_noc_nui(0).id_pair) for core in sorted(running))
            raise Deadlock(f"no progress for {detector.threshold:,} cycles on the cores at NoC coordinates {places}")

    @patch(Device, "read")
    def _(original: Method, device: Any, target: tuple[int, int], address: int, size: int) -> Any:
        chip = device.tt_device
        while running:
            chip.run(STEP_CYCLES)
            for core, go_address in list(running.items()):
                if chip.read(core, go_address, GO_MESSAGE_BYTES)[-1] == SIGNAL_DONE:
                    del running[core]
        is_worker = target in device._brisc_running
        return original(device, target, address, size) if is_worker else bytes(chip.read(target, address, size))
