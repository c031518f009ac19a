"""A calibration: the model's constants for each chip, and the evidence that says how far to trust them."""

import json
import math
import reprlib
from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

from cost_models.cycles.calibration_migration import migrated
from cost_models.cycles.constants import ABOUT, PRIORS, Constants
from cost_models.errors import InputError
from cost_models.versions import FORMAT_VERSION, check_format_version, identity
from cost_models.vocabulary import ChipName, Family

SHIPPED_PATH = Path(__file__).with_name("shipped_calibration.json")
ENOUGH_SHAPES = 10  # with fewer, a chip and family count as extrapolated
UNTIMED_WIDTH = 0.25  # what it adds to the logarithm of an interval's ends that a family or option was never timed
_SIZE_BOUNDS = dict.fromkeys(("least", "most"), (1, 1e18))
_EVIDENCE_BOUNDS = {
    "rows": (1, 1e9),
    "shapes": (1, 1e9),
    "median_error": (0, 1e9),
    "p90_error": (0, 1e9),
    "low_ratio": (1e-9, 1),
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


@dataclass(frozen=True, kw_only=True)
class Backing:
    """What the timings of one chip and family cover, in the names of `traits`. It holds no shape and no time."""

    traits: Mapping[str, int]  # how many shapes had each
    sizes: Mapping[str, tuple[int, int]]  # the least and the most of each

    def __or__(self, other: "Backing") -> "Backing":
        """The same shapes may be in both, so the counts do not add up."""
        ends = {name: (*self.sizes.get(name, ()), *other.sizes.get(name, ())) for name in {**self.sizes, **other.sizes}}
        return Backing(
            traits=dict(sorted((Counter(self.traits) | Counter(other.traits)).items())),
            sizes={name: (min(each), max(each)) for name, each in ends.items()},
        )


class Interval(NamedTuple):
    low_ratio: float
    high_ratio: float
    extrapolated: bool


@dataclass(frozen=True, kw_only=True)
class Calibration:
    """What `--calibration` names, and `autotune calibrate` makes."""

    constants: Mapping[ChipName, Constants]
    evidence: Mapping[tuple[ChipName, Family], Evidence]
    timed_options: frozenset[str]  # those of `traits.options_of` that some timing had
    backing: Mapping[tuple[ChipName, Family], Backing] = field(default_factory=dict)

    def __hash__(self) -> int:
        return hash(self.identity)

    @cached_property
    def identity(self) -> str:
        """Names this calibration in stored results. A constant at its prior says nothing, and is left out."""
        cells = self.to_json() | {"constants": None} | _by_chip_and_name(self.constants)
        return identity(cells, _by_chip_and_name(PRIORS) | {"backing": {}})[:12]

    @cached_property
    def chip_traits(self) -> Mapping[ChipName, Counter[str]]:
        """How many shapes had each trait, over all families."""
        counts: dict[ChipName, Counter[str]] = {chip: Counter() for chip in ChipName}
        for (chip, _), backing in self.backing.items():
            counts[chip].update(backing.traits)
        return counts

    def usual_widths(self, chip: ChipName, family: Family) -> tuple[float, float]:
        """How far below and above its prediction a time may lie, as logarithms.

        A few shapes say little about their own tails, so all families together count as `ENOUGH_SHAPES` more.
        """
        total = sum(each.shapes for each in self.evidence.values())
        weights = {pair: ENOUGH_SHAPES * each.shapes / total for pair, each in self.evidence.items()}
        if own := self.evidence.get((chip, family)):
            weights[chip, family] += own.shapes
        below = -sum(weight * math.log(self.evidence[pair].low_ratio) for pair, weight in weights.items())
        above = sum(weight * math.log(self.evidence[pair].high_ratio) for pair, weight in weights.items())
        return below / sum(weights.values()), above / sum(weights.values())

    def interval(self, chip: ChipName, family: Family, options: frozenset[str]) -> Interval:
        """That of a chip, family and options as a whole. A prediction has its own, which knows the plan."""
        own = self.evidence.get((chip, family))
        is_backed = own is not None and not own.is_thin and options <= self.timed_options
        below, above = (
            math.hypot(width, 0 if is_backed else UNTIMED_WIDTH) for width in self.usual_widths(chip, family)
        )
        return Interval(math.exp(-below), math.exp(above), extrapolated=not is_backed)

    def to_json(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "constants": {str(chip): asdict(constants) for chip, constants in self.constants.items()},
            "evidence": {f"{chip} {family}": asdict(each) for (chip, family), each in sorted(self.evidence.items())},
            "timed_options": sorted(self.timed_options),
            "backing": {f"{chip} {family}": asdict(each) for (chip, family), each in sorted(self.backing.items())},
        }

    @classmethod
    def from_json(cls, stored: Any, *, source: object, defaults: "Mapping[ChipName, Constants] | Calibration") -> Self:
        """Read what `to_json` gave, trusting none of it. `defaults` supply what was added to the model since."""
        known, backing = (defaults.constants, defaults.backing) if isinstance(defaults, Calibration) else (defaults, {})
        check_format_version(stored.get("format_version") if isinstance(stored, dict) else None, source)
        bounds = {name: each.bounds for name, each in ABOUT.items()}
        try:
            stored = migrated(stored)
            given = {chip: asdict(known[chip]) | stored["constants"][str(chip)] for chip in ChipName}
            constants = {chip: Constants(**_numbers(numbers, bounds)) for chip, numbers in given.items()}
            evidence = {
                _pair(key): Evidence(**_numbers(row, _EVIDENCE_BOUNDS)) for key, row in stored["evidence"].items()
            }
            if not evidence:
                raise InputError("it has no evidence")
            if "backing" in stored:
                backing = {_pair(key): _backing(row) for key, row in stored["backing"].items()}
            options = frozenset(map(str, stored["timed_options"]))
            return cls(constants=constants, evidence=evidence, timed_options=options, backing=backing)
        except (InputError, KeyError, TypeError, AttributeError, ValueError) as error:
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


def _backing(stored: Any) -> Backing:
    sizes = {
        name: _numbers({"least": low, "most": high}, _SIZE_BOUNDS) for name, (low, high) in stored["sizes"].items()
    }
    return Backing(
        traits=_numbers(stored["traits"], dict.fromkeys(stored["traits"], _EVIDENCE_BOUNDS["shapes"])),
        sizes={name: (ends["least"], ends["most"]) for name, ends in sizes.items()},
    )


SHIPPED = Calibration.from_json(
    json.loads(SHIPPED_PATH.read_text(encoding="utf-8")), source=SHIPPED_PATH, defaults=PRIORS
)
