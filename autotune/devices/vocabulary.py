"""The words that say where and how a program is run, and how that went. Light, so that `--help` can list them."""

import os
from dataclasses import dataclass
from pathlib import Path

from cost_models.errors import InputError
from cost_models.vocabulary import DeviceKind, Word

SIMULATOR_VARIABLE = "TT_METAL_SIMULATOR"
DEFAULT_TIMEOUT_S = 600


class Launcher(Word):
    HOST = "host.cpp"
    TTNN = "run_ttnn.py"


@dataclass(frozen=True, kw_only=True)
class DeviceRequest:
    """The device and the ttnn that a user asked for. With no `kind`, it is a card, unless a simulator is named."""

    python: Path | str | None = None
    kind: DeviceKind | None = None
    simulator: Path | str | None = None  # the library of the user's ttsim

    def __post_init__(self) -> None:
        kind = self.kind and DeviceKind.parse(self.kind, "device")
        if self.simulator and kind not in (None, DeviceKind.SIMULATOR):
            raise InputError(f"--simulator names a simulator, but --device is {kind}; drop one of them")
        object.__setattr__(self, "kind", DeviceKind.SIMULATOR if self.simulator else kind)

    @property
    def named_simulator(self) -> Path | None:
        """The user's own, by the flag or by ttnn's variable, unless they asked for a card or the mock."""
        named = self.simulator or os.environ.get(SIMULATOR_VARIABLE)
        return Path(named).expanduser().absolute() if named and self.kind in (None, DeviceKind.SIMULATOR) else None


class RunEnding(Word):
    PASSED = "passed"
    COMPILED = "compiled"  # all that --compile-only asks
    FAILED = "failed"  # it ran to its end, and its numbers are wrong or its log does not show that they are right
    BUILD_FAILED = "build_failed"
    CRASHED = "crashed"
    HANG = "hang"
    SIMULATOR_DIED = "simulator_died"
    GRID_MISMATCH = "grid_mismatch"
