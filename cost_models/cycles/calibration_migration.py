"""A stored calibration of any format, as this release would have written it."""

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


def migrated(stored: dict[str, Any]) -> dict[str, Any]:
    if stored["format_version"] >= 3:
        return stored
    constants = {
        chip: {name: value for name, value in own.items() if name not in _RETIRED}
        for chip, own in stored["constants"].items()
    }
    return stored | {"constants": constants}
