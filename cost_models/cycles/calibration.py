"""A calibration: the model's constants for each chip, and the evidence that says how far to trust them."""

import json
import reprlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

from cost_models.cycles.constants import ABOUT, PRIORS, Constants
from cost_models.errors import InputError
from cost_models.plans.plan import Plan
from cost_models.problem.workload import Workload
from cost_models.versions import FORMAT_VERSION, check_format_version, identity
from cost_models.vocabulary import Activation, ChipName, Family

SHIPPED_PATH = Path(__file__).with_name("shipped_calibration.json")
ENOUGH_SHAPES = 10  # with fewer, a chip and family count as extrapolated
_EVIDENCE_BOUNDS = {
    "rows": (1, 1e9),
    "shapes": (1, 1e9),
    "median_error": (0, 1e9),
    "p90_error": (0, 1e9),
    "low_ratio": (0, 1),
    "high_ratio": (1, 1e9),
}


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """How the timings of one chip and family were predicted by constants fitted without their shape."""

    rows: int
    shapes: int
    median_error: float
    p90_error: float
    low_ratio: float  # measured over predicted, at the 5th percentile
    high_ratio: float  # and at the 95th

    @property
    def is_thin(self) -> bool:
        return self.shapes < ENOUGH_SHAPES


class Interval(NamedTuple):
    low_ratio: float
    high_ratio: float
    extrapolated: bool


@dataclass(frozen=True, kw_only=True)
class Calibration:
    """What `--calibration` names, and `autotune calibrate` makes."""

    constants: Mapping[ChipName, Constants]
    evidence: Mapping[tuple[ChipName, Family], Evidence]
    timed_options: frozenset[str]  # the `rare_options` that some timing had

    def __hash__(self) -> int:
        return hash(self.identity)

    @cached_property
    def identity(self) -> str:
        """Names this calibration in stored results. A constant at its prior says nothing, and is left out."""
        cells = self.to_json() | {"constants": None} | _by_chip_and_name(self.constants)
        return identity(cells, _by_chip_and_name(PRIORS))[:12]

    def interval(self, chip: ChipName, family: Family, options: frozenset[str]) -> Interval:
        """That of the chip and family. A kind of plan that was seldom or never timed gets the worst error of any."""
        own = self.evidence.get((chip, family))
        if own and not own.is_thin and options <= self.timed_options:
            return Interval(own.low_ratio, own.high_ratio, extrapolated=False)
        worst = 1 + max(each.p90_error for each in self.evidence.values())
        low_ratio, high_ratio = (own.low_ratio, own.high_ratio) if own else (1, 1)
        return Interval(min(low_ratio, 1 / worst), max(high_ratio, worst), extrapolated=True)

    def to_json(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "constants": {str(chip): asdict(constants) for chip, constants in self.constants.items()},
            "evidence": {f"{chip} {family}": asdict(each) for (chip, family), each in sorted(self.evidence.items())},
            "timed_options": sorted(self.timed_options),
        }

    @classmethod
    def from_json(cls, stored: Any, *, source: object, defaults: Mapping[ChipName, Constants]) -> Self:
        """Read what `to_json` gave, trusting none of it. `defaults` supply the constants added to the model since."""
        check_format_version(stored.get("format_version") if isinstance(stored, dict) else None, source)
        bounds = {name: each.bounds for name, each in ABOUT.items()}
        try:
            given = {chip: asdict(defaults[chip]) | stored["constants"][str(chip)] for chip in ChipName}
            constants = {chip: Constants(**_numbers(numbers, bounds)) for chip, numbers in given.items()}
            evidence = {
                _pair(key): Evidence(**_numbers(row, _EVIDENCE_BOUNDS)) for key, row in stored["evidence"].items()
            }
            if not evidence:
                raise InputError("it has no evidence")
            return cls(
                constants=constants, evidence=evidence, timed_options=frozenset(map(str, stored["timed_options"]))
            )
        except (InputError, KeyError, TypeError, AttributeError) as error:
            cause = {InputError: str(error), KeyError: f"it lacks {error}"}.get(type(error), "its layout is wrong")
            raise InputError(f"{source} is no calibration: {cause}; make one with `autotune calibrate`") from None


def _by_chip_and_name(constants: Mapping[ChipName, Constants]) -> dict[str, float]:
    return {f"{chip} {name}": float(value) for chip, own in constants.items() for name, value in vars(own).items()}


def _numbers(stored: Any, bounds: Mapping[str, tuple[float, float]]) -> dict[str, Any]:
    if unknown := sorted(stored.keys() - bounds.keys()):
        raise InputError(f"the model has no {reprlib.repr(unknown[0])}")
    for name, (low, high) in bounds.items():
        if type(stored[name]) not in (int, float) or not low <= stored[name] <= high:
            raise InputError(f"{name} is {reprlib.repr(stored[name])}, and must be a number from {low:g} to {high:g}")
    return dict(stored)


def _pair(key: str) -> tuple[ChipName, Family]:
    chip, _, family = key.partition(" ")
    return ChipName.parse(chip, "a chip"), Family.parse(family, "a family")


def rare_options(workload: Workload, plan: Plan) -> frozenset[str]:
    """The options in use that have a cost of their own, and that a table of timings may well lack."""
    activation = f"{workload.activation} {'with' if workload.fp32_acc else 'without'} fp32_acc"
    in_use = {
        "transpose_a": workload.transpose_a,
        "transpose_mcast": plan.transpose_mcast,
        "throttle_level": plan.throttle_level > 0,
        "workers_per_bank": plan.workers_per_bank > 1,
        activation: workload.activation not in (Activation.NONE, Activation.RELU),
    }
    return frozenset(name for name, used in in_use.items() if used)


SHIPPED = Calibration.from_json(
    json.loads(SHIPPED_PATH.read_text(encoding="utf-8")), source=SHIPPED_PATH, defaults=PRIORS
)
