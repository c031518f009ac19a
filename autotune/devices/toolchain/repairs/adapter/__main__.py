"""python -m adapter wormhole|blackhole"""

import importlib
import os
import sys
import threading
import time

from . import drivers, launches, noc, packer, riscv

BANK_TABLE_SHIFT = {"wormhole": 4, "blackhole": 0}
DEADLOCK_CYCLES = 10_000  # in which no core reaches new code or values, and no packet moves
POLL_CYCLES = 2000  # firmware needs nearly 4,000 to start, and 0.59 sleeps 0.1 s between polls


def leave_with(host_pid: int) -> None:
    """The driver detaches the simulator, which would spin for ever once its host had crashed."""
    while os.getppid() == host_pid:
        time.sleep(0.5)
    os._exit(1)


def main(chip: str) -> None:
    threading.Thread(target=leave_with, args=(os.getppid(),), daemon=True).start()
    os.environ["TT_SIM_NOC1_SHADOW"] = "off"  # reports clashes of coordinates, which `noc` removes
    os.environ["TT_SIM_NO_HOST_STOP"] = "1"  # whoever started the host ends it
    os.environ["TT_SIM_DEADLOCK_THRESHOLD"] = str(DEADLOCK_CYCLES)
    is_metalium = os.environ["NNG_SOCKET_ADDR"].startswith("ipc://")
    if is_metalium:
        drivers.listen_instead_of_dialling()
    else:
        drivers.wake_a_quiet_driver()
    drivers.answer_ethernet_version()
    if chip == "blackhole":
        drivers.accept_empty_multicast_exclusion()
    workers = importlib.import_module(f"framework.sim.{chip}.coords").TENSIX_COORD_MAP
    noc.share_coordinates_between_nocs(workers, table_shift=BANK_TABLE_SHIFT[chip])
    noc.multicast_as_a_card_does(workers)
    packer.rectify_and_accumulate()
    riscv.divide_by_zero()
    launches.run_launches_whole()
    options = ["--cycles-per-poll", str(POLL_CYCLES)] if is_metalium else []
    importlib.import_module(f"framework.sim.{chip}.__main__").main(options)


if __name__ == "__main__":
    main(sys.argv[1])
