"""A stored calibration of any format, as this release would have written it."""

import math
from typing import Any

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


def migrated(stored: dict[str, Any], shipped: dict[str, Any]) -> dict[str, Any]:
    """`shipped` supplies what an older format did not know: format 1's backing, and how far cards differ."""
    if stored["format_version"] >= 3:
        return stored
    constants = {
        chip: {name: value for name, value in own.items() if name not in _RETIRED}
        for chip, own in stored["constants"].items()
    }
    stall_widths = {
        pair: math.log(own["high_ratio"] / own["low_ratio"]) / 2 / _USUAL_STALL_SHARE
        for pair, own in stored["evidence"].items()
    }
    added = {"backing": shipped["backing"], "card_widths": shipped["card_widths"], "stall_widths": stall_widths}
    return added | stored | {"constants": constants}
