"""What `measure` may try, and on which device. Light, so that `--help` can list the words."""

import shlex
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from cost_models.errors import InputError
from cost_models.vocabulary import Word, whole_number

TRIALS_PER_WORKLOAD = 8  # the default budget
MAX_DEFAULT_BUDGET = 200
MAX_REPEATS = 10_000
MAX_TIMEOUT_S = 24 * 3600


class DeviceKind(Word):
    CARD = "card"
    SIMULATOR = "simulator"  # computes, but gives no time
    MOCK = "mock"  # only accepts or rejects


@dataclass(frozen=True, kw_only=True)
class DeviceSettings:
    """With `python` alone, ttnn opens what its environment says. The simulator and the mock are the toolchain's."""

    python: Path | str | None = None
    kind: DeviceKind | None = None
    device_id: int = 0
    timeout_s: float = 300  # of one trial, with its compilation
    repeats: int = 10
    reset_command: str | None = None  # run after a hang or a crash on a card

    def __post_init__(self) -> None:
        settle = partial(object.__setattr__, self)
        settle("kind", self.kind and DeviceKind.parse(self.kind, "device"))
        settle("device_id", whole_number(self.device_id, "device_id", 0, 1023))
        settle("repeats", whole_number(self.repeats, "repeats", 3, MAX_REPEATS))
        if not 0 < self.timeout_s <= MAX_TIMEOUT_S:
            raise InputError(f"timeout is {self.timeout_s:g} s; use more than 0 and at most {MAX_TIMEOUT_S:,}")
        if self.python is None and not self.uses_toolchain:
            raise InputError(
                "name the Python that has your ttnn with --python; or, with no card, use --device simulator, "
                "--device mock or --replay TABLE"
            )
        self.reset_words()

    @property
    def uses_toolchain(self) -> bool:
        return self.kind in (DeviceKind.SIMULATOR, DeviceKind.MOCK)

    def reset_words(self) -> list[str]:
        try:
            return shlex.split(self.reset_command or "")
        except ValueError as error:
            raise InputError(f"cannot read --reset-command: {error}; write it as for a shell") from None
