"""A stored calibration of any format, as this release would have written it."""

import math
from typing import Annotated, Any

import msgspec

# The constants of formats 1 and 2 whose mechanisms the model no longer has
_RETIRED = (
    "deferred_write_share",
    "pack_contention_share",
    "ragged_stall_share",
    "second_chain_share",
    "stream_multicast_drag",
    "writer_lockstep_share",
)
_USUAL_STALL_SHARE = 0.7  # of the timings that those formats' intervals came from


class Format2Interval(msgspec.Struct):
    """The ends of an interval, which formats 1 and 2 had in place of a stall width."""

    low_ratio: Annotated[float, msgspec.Meta(gt=0, le=1)]
    high_ratio: Annotated[float, msgspec.Meta(ge=1)]


class Format2Calibration(msgspec.Struct):
    """The parts of formats 1 and 2 that format 3 has otherwise."""

    constants: dict[str, dict[str, Any]]
    evidence: dict[str, Format2Interval]


def migrated(stored: dict[str, Any], shipped: dict[str, Any]) -> dict[str, Any]:
    """`shipped` supplies what an older format did not know: format 1's backing, and how far cards differ."""
    if stored["format_version"] >= 3:
        return stored
    old = msgspec.convert(stored, Format2Calibration)
    constants = {
        chip: {name: value for name, value in own.items() if name not in _RETIRED}
        for chip, own in old.constants.items()
    }
    stall_widths = {
        pair: math.log(own.high_ratio / own.low_ratio) / 2 / _USUAL_STALL_SHARE for pair, own in old.evidence.items()
    }
    added = {"backing": shipped["backing"], "card_widths": shipped["card_widths"], "stall_widths": stall_widths}
    return added | stored | {"constants": constants}
