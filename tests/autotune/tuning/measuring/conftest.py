import json
import shlex
from dataclasses import dataclass
from pathlib import Path

import pytest

from cost_models.problem.hardware import known_board

PRETEND_CARD = Path(__file__).resolve().parents[3] / "pretend_card.py"


@dataclass
class Card:
    folder: Path

    @property
    def python(self):
        return self.folder / "python"

    def faults(self, by_turn):
        (self.folder / "faults.json").write_text(json.dumps(by_turn))

    def events(self, kind):
        path = self.folder / "events.jsonl"
        return [event for event in map(json.loads, path.read_text().splitlines()) if kind in event]


@pytest.fixture
def card(toolchain, tmp_path):
    """A `--python` behind which the real ttnn's mock n150 pretends to be a card."""
    card = Card(tmp_path / "card")
    card.folder.mkdir()
    card.faults({})
    (card.folder / "events.jsonl").touch()
    environment = toolchain.mock_environment(known_board("n150"), card.folder)
    settings = [f"{name}={value}" for name, value in environment.items() if name.startswith(("TT_", "OMPI_", "LOGURU"))]
    command = ["env", *settings, toolchain.ttnn_python, PRETEND_CARD, card.folder]
    card.python.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
    card.python.chmod(0o755)
    return card
