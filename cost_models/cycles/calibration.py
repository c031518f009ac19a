"""A calibration: the model's constants for each chip, and the evidence that says how far to trust them."""

import json
import reprlib
import statistics
from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Self

import msgspec
from msgspec import Meta

from cost_models.cycles.calibration_migration import migrated
from cost_models.cycles.constants import ABOUT, PRIORS, Constants
from cost_models.errors import InputError
from cost_models.versions import FORMAT_VERSION, check_format_version, identity
from cost_models.vocabulary import ChipName, Family

SHIPPED_PATH = Path(__file__).with_name("shipped_calibration.json")
ENOUGH_SHAPES = 10  # with fewer, a chip and family count as extrapolated
POOLED_SHAPES = 20  # a few shapes say little about their own tails, so all families together count as this many more

# A stored 1 must not become 1.0, which would change the calibration's identity.
LowRatio = Annotated[int, Meta(ge=1, le=1)] | Annotated[float, Meta(ge=1e-9, le=1)]
HighRatio = Annotated[int, Meta(ge=1, le=10**9)] | Annotated[float, Meta(ge=1, le=1e9)]
Width = Annotated[int, Meta(ge=0, le=100)] | Annotated[float, Meta(ge=0, le=100)]
ErrorShare = Annotated[float, Meta(ge=0, le=1e9)]
Count = Annotated[int, Meta(ge=1, le=10**18)]


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """How the timings of one chip and family were predicted by constants fitted without their shape."""

    rows: Count
    shapes: Count
    median_error: ErrorShare
    p90_error: ErrorShare
    low_ratio: LowRatio  # measured over predicted, at the 5th percentile
    high_ratio: HighRatio  # and at the 95th


@dataclass(frozen=True, kw_only=True)
class Backing:
    """What the timings of one chip and family cover, in the names of `traits`. It holds no shape and no time."""

    traits: Mapping[str, Count]  # how many shapes had each
    sizes: Mapping[str, tuple[Count, Count]]  # the least and the most of each

    def __or__(self, other: "Backing") -> "Backing":
        """What either covers. The same shapes may be in both, so the counts do not add up."""
        ends = {name: (*self.sizes.get(name, ()), *other.sizes.get(name, ())) for name in {**self.sizes, **other.sizes}}
        return Backing(
            traits=dict(sorted((Counter(self.traits) | Counter(other.traits)).items())),
            sizes={name: (min(each), max(each)) for name, each in ends.items()},
        )


class StoredCalibration(msgspec.Struct):
    """A calibration as its file has it. A pair is named as in "wormhole mcast_2d"."""

    constants: dict[str, dict[str, int | float]]  # by chip
    evidence: Annotated[dict[str, Evidence], Meta(min_length=1)]  # by pair
    stall_widths: dict[str, Width]  # by pair
    card_widths: dict[str, Width]  # by chip
    timed_options: frozenset[str]
    backing: dict[str, Backing]  # by pair


@dataclass(frozen=True, kw_only=True)
class Calibration:
    """What `--calibration` names, and `autotune calibrate` makes. `evidence.py` says what a width is."""

    constants: Mapping[ChipName, Constants]
    evidence: Mapping[tuple[ChipName, Family], Evidence]
    stall_widths: Mapping[tuple[ChipName, Family], float]  # a width, in the time that a plan spends outside its math
    card_widths: Mapping[ChipName, float]  # how far a card, with its firmware and release, may shift all its times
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

    def stall_width(self, chip: ChipName, family: Family) -> float:
        """That chip's and family's entry of `stall_widths`, drawn towards the mean of all where it has few shapes."""
        own = self.evidence.get((chip, family))
        shapes, width = (own.shapes, self.stall_widths[chip, family]) if own else (0, 0)
        return (shapes * width + POOLED_SHAPES * self._mean_stall_width) / (shapes + POOLED_SHAPES)

    @cached_property
    def _mean_stall_width(self) -> float:
        widths = [self.stall_widths[pair] for pair in self.evidence]
        return statistics.fmean(widths, [each.shapes for each in self.evidence.values()])

    def to_json(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "constants": {str(chip): asdict(constants) for chip, constants in self.constants.items()},
            "evidence": {f"{chip} {family}": asdict(each) for (chip, family), each in sorted(self.evidence.items())},
            "stall_widths": {f"{chip} {family}": width for (chip, family), width in sorted(self.stall_widths.items())},
            "card_widths": {str(chip): width for chip, width in self.card_widths.items()},
            "timed_options": sorted(self.timed_options),
            "backing": {f"{chip} {family}": asdict(each) for (chip, family), each in sorted(self.backing.items())},
        }

    @classmethod
    def from_json(cls, given: dict[str, Any], *, source: object, defaults: Mapping[ChipName, Constants]) -> Self:
        """Read what `to_json` gave, trusting none of it. `defaults` supply the constants that it lacks."""
        check_format_version(given.get("format_version"), source)
        try:
            stored = msgspec.convert(migrated(given, _SHIPPED_JSON), StoredCalibration)
            return cls(
                constants={chip: _constants(stored.constants[str(chip)], defaults[chip]) for chip in ChipName},
                evidence={_pair(key): each for key, each in stored.evidence.items()},
                stall_widths={_pair(key): stored.stall_widths[key] for key in stored.evidence},
                card_widths={chip: stored.card_widths[str(chip)] for chip in ChipName},
                timed_options=stored.timed_options,
                backing={_pair(key): each for key, each in stored.backing.items()},
            )
        except (InputError, msgspec.ValidationError) as error:
            cause = str(error)
        except KeyError as error:
            cause = f"it lacks {error}"
        raise InputError(f"{source} is no calibration: {cause}; make one with `autotune calibrate`")


def _by_chip_and_name(constants: Mapping[ChipName, Constants]) -> dict[str, float]:
    return {f"{chip} {name}": float(value) for chip, own in constants.items() for name, value in vars(own).items()}


def _constants(given: Mapping[str, float], defaults: Constants) -> Constants:
    for name, value in given.items():
        if name not in ABOUT:
            raise InputError(f"the model has no {reprlib.repr(name)}")
        low, high = ABOUT[name].bounds
        if not low <= value <= high:
            raise InputError(f"{name} is {reprlib.repr(value)}, and must be a number from {low:g} to {high:g}")
    return replace(defaults, **given)


def _pair(key: str) -> tuple[ChipName, Family]:
    chip, _, family = key.partition(" ")
    return ChipName.parse(chip, "a chip"), Family.parse(family, "a family")


_SHIPPED_JSON = json.loads(SHIPPED_PATH.read_text(encoding="utf-8"))
SHIPPED = Calibration.from_json(_SHIPPED_JSON, source=SHIPPED_PATH, defaults=PRIORS)
