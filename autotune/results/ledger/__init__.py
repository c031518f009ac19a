"""The record of real runs. A row is parsed from a run's log, and can be parsed again from the excerpt that it keeps."""

from pathlib import Path

DEFAULT_LEDGER = Path("ledger.jsonl")
