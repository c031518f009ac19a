"""The sweep's results. The tuner writes this part anew for each module."""

from typing import Any

from codegen.runtime.signatures import BoardFacts, TunedEntry

ORIGIN: dict[str, Any] = {}  # where the predictions come from
DIGEST = ""  # of the entries: copies of one module add up their counts
RELEASES: tuple[str, ...] = ()  # of ttnn, oldest first
BOARDS: dict[BoardFacts, str] = {}
ENTRIES: list[TunedEntry] = []
