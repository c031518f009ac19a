"""The model's constants for each chip."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

from cost_models.vocabulary import ChipName


@dataclass(frozen=True, kw_only=True)
class Calibration:
    """The model's constants for each chip."""

    constants: dict[ChipName, dict[str, float]]

    @cached_property
    def identity(self) -> str:
        """Names these constants in stored results."""
        return hashlib.sha256(repr(self.constants).encode()).hexdigest()[:12]


SHIPPED = Calibration(
    constants={
        ChipName.WORMHOLE: {"read_cycles": 390, "multicast_cycles": 577, "launch_cycles": 1000, "dram_share": 0.68},
        ChipName.BLACKHOLE: {"read_cycles": 482, "multicast_cycles": 726, "launch_cycles": 1000, "dram_share": 0.76},
    }
)
