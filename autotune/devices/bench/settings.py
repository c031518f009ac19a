"""What `measure` may try, and on which device. Light, so that `--help` can list the words."""

import shlex
from dataclasses import dataclass
from functools import partial

from autotune.devices.vocabulary import DeviceRequest
from cost_models.errors import InputError
from cost_models.vocabulary import DeviceKind, whole_number

TRIALS_PER_WORKLOAD = 8  # the default budget
MAX_DEFAULT_BUDGET = 200
MAX_REPEATS = 10_000
MAX_TIMEOUT_S = 24 * 3600


@dataclass(frozen=True, kw_only=True)
class DeviceSettings(DeviceRequest):
    """The device that `measure` drives, and how. With `python` alone, ttnn opens what its environment says."""

    device_id: int = 0
    timeout_s: float = 300  # of one trial, with its compilation
    repeats: int = 10
    reset_command: str | None = None  # run after a hang or a crash on a card

    def __post_init__(self) -> None:
        super().__post_init__()
        settle = partial(object.__setattr__, self)
        settle("device_id", whole_number(self.device_id, "device_id", 0, 1023))
        settle("repeats", whole_number(self.repeats, "repeats", 3, MAX_REPEATS))
        if not 0 < self.timeout_s <= MAX_TIMEOUT_S:
            raise InputError(f"timeout is {self.timeout_s:g} s; use more than 0 and at most {MAX_TIMEOUT_S:,}")
        if self.python is None and self.kind in (None, DeviceKind.CARD) and not self.named_simulator:
            raise InputError(
                "name the Python that has your ttnn with --python; or, with no card, use --device simulator, "
                "--device mock or --replay TABLE"
            )
        self.reset_words()

    def reset_words(self) -> list[str]:
        try:
            return shlex.split(self.reset_command or "")
        except ValueError as error:
            raise InputError(f"cannot read --reset-command: {error}; write it as for a shell") from None
