"""Whether a run's simulator has died. Its host would not notice, and would wait for ever."""

import re
from dataclasses import dataclass
from pathlib import Path

from autotune.support.processes import is_alive

SIMULATOR_LOG = "simulator.log"  # in the run's scratch folder
MAX_LOG_CHARS = 20_000


@dataclass(frozen=True, kw_only=True)
class Fault:
    is_deadlock: bool  # the kernels' fault, and not the simulator's
    summary: str
    log: str


def simulator_fault(scratch: Path) -> Fault | None:
    """Why the simulator stopped.

    None before the simulator starts, while it runs, and after its host has dismissed it.
    """
    path = scratch / SIMULATOR_LOG
    started = path.exists() and re.match(r"pid ([0-9]+)\n", path.read_text(errors="replace"))
    if not started or is_alive(int(started[1])):
        return None
    log = path.read_text(errors="replace")[-MAX_LOG_CHARS:]  # again: its last words may be new
    if "[server] shutdown after" in log:
        return None
    raised = re.findall(r"^(?:\w+\.)*(\w*(?:Error|Exception|Deadlock))\b:? ?(.*)", log, re.MULTILINE)
    if not raised:
        return Fault(is_deadlock=False, summary="it left no message, so it was probably killed", log=log)
    kind, message = raised[-1]
    if kind == "Deadlock":
        return Fault(is_deadlock=True, summary=message, log=log.partition("Traceback (most")[0])
    return Fault(is_deadlock=False, summary=f"{kind}: {message[:500]}", log=log)
