"""Programs that follow a release's manual keep working: every name, argument and flag that it shows is still there."""

import json
from pathlib import Path

import pytest

from tests.public_surface import flags, names_at

RELEASES = sorted(Path(__file__).with_name("samples").glob("v*/manual_names.json"))


@pytest.fixture(params=RELEASES, ids=lambda path: path.parent.name)
def released(request):
    return json.loads(request.param.read_text())


def test_no_name_or_argument_is_gone(released):
    gone = {path: set(names.split()) - set(names_at(path)) for path, names in released["python"].items()}
    assert {path: names for path, names in gone.items() if names} == {}


def test_no_flag_is_gone(released):
    now = flags()
    gone = {command: set(names.split()) - set(now[command]) for command, names in released["flags"].items()}
    assert {command: names for command, names in gone.items() if names} == {}
