import ipaddress
import json
import os
import shutil
import socket
from pathlib import Path

import psutil
import pytest

import autotune
from autotune.devices.toolchain import install, locations
from autotune.devices.toolchain.locations import STAMP, Toolchain, find_toolchain
from autotune.devices.toolchain.mock.cluster import mock_cluster
from autotune.devices.toolchain.repairs.pins import METALIUM, TTNN
from autotune.support.processes import workspace
from cost_models.errors import InputError
from cost_models.problem.hardware import BOARDS
from cost_models.vocabulary import ChipName

DESCRIBE_DEVICE = """
import ttnn
device = ttnn.open_device(device_id=0)
grid = device.compute_with_storage_grid_size()
print(device.arch().name, f"{grid.x}x{grid.y}", device.dram_grid_size().x)
ttnn.close_device(device)
"""

# Logs its arguments, and makes a prefix whose "Python" does too. It fails half way while a file `offline` exists.
PACKAGE_MANAGER = """#!/bin/sh
echo "$*" >>"$CALLS"
mkdir "$4" "$4/bin" || exit
if [ -e "$CALLS.offline" ]; then echo "no route to the channel"; exit 1; fi
printf '#!/bin/sh\\necho "$*" >>"$CALLS"\\n' >"$4/bin/python"
chmod +x "$4/bin/python"
"""


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """An empty toolchain folder, and a PATH with the build tools and a package manager that downloads nothing."""
    tools = tmp_path / "bin"
    tools.mkdir()
    for name in ("mkdir", "chmod"):
        (tools / name).symlink_to(shutil.which(name))
    for name in ("conda", "cmake", "g++", "make"):
        (tools / name).write_text(PACKAGE_MANAGER)
        (tools / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tools))
    monkeypatch.setenv("CALLS", str(tmp_path / "calls"))
    monkeypatch.setenv("AUTOTUNE_TOOLCHAIN", str(tmp_path / "toolchain"))
    monkeypatch.delenv("CXX", raising=False)
    monkeypatch.setattr(install, "FREE_BYTES_NEEDED", 0)
    monkeypatch.setattr(locations, "build_repairs", lambda folder, **prefixes: folder.mkdir())
    return tmp_path


def test_install_fetches_the_pinned_releases_once(machine, cli):
    assert cli("toolchain", "status").exit_code == 1
    assert find_toolchain() is None
    assert cli("toolchain", "install").exit_code == 0
    calls = (machine / "calls").read_text()
    assert "--channel conda-forge tt-metalium=0.59.0" in calls
    assert "pip install ttnn==0.81.1 wolfpine==2.2" in calls

    (machine / "bin/conda").unlink()
    assert json.loads(cli("toolchain", "install", "--json").stdout)["ready"]
    assert (machine / "calls").read_text() == calls
    assert cli("toolchain", "status").exit_code == 0


def test_an_install_that_was_cut_short_says_why_and_is_done_again(machine, cli):
    (machine / "calls.offline").touch()
    failed = cli("toolchain", "install")
    assert failed.exit_code == 2
    assert "no route to the channel" in failed.stderr
    assert find_toolchain() is None
    (machine / "calls.offline").unlink()
    assert cli("toolchain", "install").exit_code == 0


@pytest.mark.slow
def test_a_toolchain_that_was_moved_is_not_used(machine, cli, monkeypatch):
    cli("toolchain", "install")
    monkeypatch.setenv("AUTOTUNE_TOOLCHAIN", str((machine / "toolchain").rename(machine / "moved")))
    assert find_toolchain() is None
    leftover = Toolchain(machine / "moved").repairs / "link into the old place"
    leftover.touch()
    assert cli("toolchain", "install").exit_code == 0
    assert not leftover.exists()


def test_changed_repairs_are_built_without_a_download(machine, cli, monkeypatch):
    cli("toolchain", "install")
    calls, before = (machine / "calls").read_text(), find_toolchain().repairs
    monkeypatch.setattr(locations, "repairs_digest", lambda: "later")
    assert find_toolchain().repairs != before
    assert (find_toolchain().repairs / STAMP).exists()
    assert (machine / "calls").read_text() == calls
    cli("toolchain", "install")
    assert before.exists()
    os.utime(before, (0, 0))
    cli("toolchain", "install")
    assert not before.exists()


@pytest.mark.parametrize(
    ("tool", "message"), [("conda", "no micromamba, mamba or conda"), ("cmake", "no CMake"), ("g++", "no C++ compiler")]
)
def test_a_missing_tool_is_named_before_anything_is_written(machine, cli, tool, message):
    (machine / "bin" / tool).unlink()
    result = cli("toolchain", "install")
    assert result.exit_code == 2
    assert message in result.stderr
    assert not (machine / "toolchain").exists()


def test_a_folder_that_the_kernel_build_cannot_use_is_refused(machine, cli, monkeypatch):
    monkeypatch.setenv("AUTOTUNE_TOOLCHAIN", str(machine / "my tools"))
    assert "plainer path" in cli("toolchain", "install").stderr


def test_the_installed_toolchain_names_nothing_outside_itself(toolchain):
    checkout = str(Path(autotune.__file__).parent).encode()
    for parent, folders, files in os.walk(toolchain.repairs):
        for path in (Path(parent, name) for name in (*folders, *files)):
            if path.is_symlink():
                assert path.resolve().is_relative_to(toolchain.folder)
            elif path.suffix in (".py", ".sh", ".yaml") or path.name.endswith("g++"):
                assert checkout not in path.read_bytes()
    assert toolchain.has(METALIUM) and toolchain.has(TTNN)


@pytest.mark.parametrize(
    "board",
    [
        *BOARDS.values(),
        BOARDS["n300"].with_overrides(device_grid="8x7"),
        BOARDS["p150"].with_overrides(device_grid="13x10"),
    ],
    ids=lambda board: f"{board.name}-{board.grid}",
)
def test_the_mock_device_has_the_boards_grid_and_banks(run_on_mock, board):
    architecture, grid, banks = run_on_mock(board, DESCRIBE_DEVICE).split()
    assert (ChipName.parse(architecture, "chip"), grid, int(banks)) == (
        board.chip.name,
        str(board.grid),
        board.dram_banks,
    )


def test_a_grid_that_the_chip_lacks_has_no_mock():
    with pytest.raises(InputError, match="no mock wormhole device with a 9x9 grid"):
        mock_cluster(BOARDS["n150"].with_overrides(device_grid="9x9"), 1)


def test_the_users_own_vendor_settings_do_not_reach_the_toolchain(tmp_path, monkeypatch):
    for name in ("TT_METAL_WATCHER", "NNG_SOCKET_ADDR", "PYTHONPATH"):
        monkeypatch.setenv(name, "theirs")
    assert "theirs" not in Toolchain(tmp_path).ttnn_simulator_environment(ChipName.WORMHOLE, tmp_path).values()


@pytest.mark.parametrize("addresses", [["192.0.2.1"], ["127.0.0.1", "192.0.2.1"], ["0.0.0.0"], []])
def test_no_simulator_environment_is_given_unless_the_drivers_name_is_loopback(tmp_path, monkeypatch, addresses):
    monkeypatch.setattr(socket, "getaddrinfo", lambda host, port: [(0, 0, 0, "", (each, 0)) for each in addresses])
    with pytest.raises(InputError, match="not loopback"):
        Toolchain(tmp_path).ttnn_simulator_environment(ChipName.WORMHOLE, tmp_path)


def test_ttnns_driver_listens_only_on_loopback(toolchain):
    script = "import sys, ttnn; device = ttnn.open_device(device_id=0); print('open', flush=True); sys.stdin.read()"
    with workspace() as space, (space.folder / "log").open("wb") as log:
        environment = toolchain.ttnn_simulator_environment(ChipName.WORMHOLE, space.folder)
        host = space.start(
            ["timeout", "300", toolchain.ttnn_python, "-c", script], environment=environment, log=log, piped=True
        )
        assert b"open\n" in iter(host.stdout.readline, b"")
        tree = psutil.Process(host.pid).children(recursive=True)
        listening = [each.laddr.ip for process in tree for each in process.net_connections() if each.status == "LISTEN"]
    assert listening
    assert all(ipaddress.ip_address(address).is_loopback for address in listening)
