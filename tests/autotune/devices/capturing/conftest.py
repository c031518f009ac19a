import textwrap
from pathlib import Path

import pytest

import autotune
from autotune.devices.capturing import scripts

# Without torch, which takes seconds to import.
OPENING = """\
import ttnn
device = ttnn.open_device(device_id=0)
def tensor(*shape, memory=ttnn.DRAM_MEMORY_CONFIG):
    return ttnn.empty(shape, ttnn.bfloat16, ttnn.TILE_LAYOUT, device, memory)
x, w = tensor(64, 128), tensor(128, 128)
"""


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    """The folder that says how each captured script is started, in place of the user's own."""
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setattr(scripts, "user_cache_path", lambda _: folder)
    return folder / "scripts"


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
    options = {"out": "model.json", "python": toolchain.ttnn_python, "timeout_s": 300}
    return lambda body, opening=OPENING, **more: autotune.capture(script(body, opening=opening), **options | more)


@pytest.fixture(scope="session")
def styles(toolchain, tmp_path_factory):
    return autotune.capture(
        Path(__file__).with_name("scripts") / "styles.py", out=tmp_path_factory.mktemp("s") / "s.json"
    )
