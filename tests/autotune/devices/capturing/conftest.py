import textwrap
from pathlib import Path

import pytest

import autotune

# Without torch, which takes seconds to import.
OPENING = """\
import ttnn
device = ttnn.open_device(device_id=0)
def tensor(*shape, memory=ttnn.DRAM_MEMORY_CONFIG):
    return ttnn.empty(shape, ttnn.bfloat16, ttnn.TILE_LAYOUT, device, memory)
x, w = tensor(64, 128), tensor(128, 128)
"""


@pytest.fixture
def script(tmp_path, monkeypatch):
    """Writes model.py in an empty working directory. Its body starts on line 6, with `device`, `x` and `w` made."""
    monkeypatch.chdir(tmp_path)

    def write(body, *, opening=OPENING):
        Path("model.py").write_text(opening + textwrap.dedent(body).lstrip("\n"), encoding="utf-8")
        return "model.py"

    return write


@pytest.fixture
def captured(toolchain, script):
    """Captures a script with that body, into model.json."""
    return lambda body, **options: autotune.capture(script(body), out="model.json", **options)


@pytest.fixture(scope="session")
def styles(toolchain, tmp_path_factory):
    return autotune.capture(
        Path(__file__).with_name("scripts") / "styles.py", out=tmp_path_factory.mktemp("s") / "s.json"
    )
