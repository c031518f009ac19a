"""Choosing what runs a bundle: the user's own software and card, or the installed simulator."""

import os
from dataclasses import dataclass
from pathlib import Path

from autotune.devices.toolchain.install import build_tool_problems
from autotune.devices.toolchain.locations import find_toolchain
from autotune.devices.words import DeviceChoice, Launcher
from autotune.support.loopback import require_own_simulator_on_loopback
from autotune.support.processes import Workspace, find_program
from cost_models.errors import InputError
from cost_models.vocabulary import ChipName

CARDS = Path("/dev/tenstorrent")  # the kernel driver makes a numbered node here for each card
ROOT_VARIABLES = ("TT_METAL_HOME", "TT_METAL_RUNTIME_ROOT")
PROBE_TIMEOUT_S = 120
_FINDS_METALIUM = "cmake_minimum_required(VERSION 3.22)\nproject(probe CXX)\nfind_package(TT-Metalium REQUIRED)\n"


@dataclass(frozen=True, kw_only=True)
class SoftwareStack:
    description: str  # says which was chosen, and why
    is_installed_simulator: bool
    on_card: bool
    python: Path | None  # for run_ttnn.py
    build_environment: dict[str, str]  # for CMake
    environment: dict[str, str]


def choose_stack(
    space: Workspace, *, chip: ChipName, launcher: Launcher, device: DeviceChoice, python: Path | str | None
) -> SoftwareStack:
    if launcher is Launcher.HOST and (problems := build_tool_problems()):
        raise InputError(f"cannot build host.cpp: {problems[0]}; or use --launcher {Launcher.TTNN}")
    own_python = None if python is None else find_program(python, "--python")
    if device is DeviceChoice.SIMULATOR:
        return _installed_stack(space, chip, launcher, why="as asked")
    environment = dict(os.environ)
    if device is DeviceChoice.CARD:
        environment.pop("TT_METAL_SIMULATOR", None)
    lacking = _lacking(space, launcher, own_python, environment)
    if lacking is None:
        return _own_stack(own_python, environment)
    if device is DeviceChoice.CARD:
        raise InputError(f"cannot run on a card: {lacking}")
    return _installed_stack(space, chip, launcher, why=lacking)


def _lacking(space: Workspace, launcher: Launcher, python: Path | None, environment: dict[str, str]) -> str | None:
    """Why the user's own stack cannot run the bundle, if it cannot."""
    if not environment.get("TT_METAL_SIMULATOR") and not any(CARDS.glob("[0-9]*")):
        return f"there is no card in {CARDS}" + (", so --python is not used" if python else "")
    if launcher is Launcher.TTNN:
        return None if python else "no --python names your ttnn"
    (space.folder / "probe").mkdir()
    (space.folder / "probe/CMakeLists.txt").write_text(_FINDS_METALIUM)
    command = ["cmake", "-S", "probe", "-B", "probe/build"]
    found = space.run(command, environment=_own_build_environment(environment), timeout_s=PROBE_TIMEOUT_S).succeeded
    return None if found else "CMake finds no TT-Metalium; set TT_METAL_HOME or CMAKE_PREFIX_PATH to yours"


def _own_build_environment(environment: dict[str, str]) -> dict[str, str]:
    """A source checkout of tt-metal installs itself into its build folder."""
    roots = [Path(environment[name]).absolute() for name in ROOT_VARIABLES if environment.get(name)]
    prefixes = [environment.get("CMAKE_PREFIX_PATH"), *(str(root / part) for root in roots for part in ("build", ""))]
    return environment | {"CMAKE_PREFIX_PATH": os.pathsep.join(filter(None, prefixes))}


def _own_stack(python: Path | None, environment: dict[str, str]) -> SoftwareStack:
    simulator = environment.get("TT_METAL_SIMULATOR")
    require_own_simulator_on_loopback(environment)
    if python is None and (home := environment.get("TT_METAL_HOME")):
        environment = {"TT_METAL_RUNTIME_ROOT": home} | environment  # the same folder, by its name in newer releases
    software = f"your ttnn ({python})" if python else "your TT-Metalium"
    return SoftwareStack(
        description=f"{software} on " + (f"your simulator ({simulator})" if simulator else "your card"),
        is_installed_simulator=False,
        on_card=not simulator,
        python=python,
        build_environment=_own_build_environment(environment),
        environment=environment,
    )


def _installed_stack(space: Workspace, chip: ChipName, launcher: Launcher, *, why: str) -> SoftwareStack:
    toolchain = find_toolchain()
    if toolchain is None:
        raise InputError(f"the simulator is needed ({why}) but not installed; run `autotune toolchain install`")
    if launcher is Launcher.HOST:
        software, environment = "TT-Metalium 0.59", toolchain.metalium_simulator_environment(chip, space.folder)
    else:
        software, environment = "ttnn 0.81.1", toolchain.ttnn_simulator_environment(chip, space.folder)
    return SoftwareStack(
        description=f"{software} on the installed {chip} simulator ({why})",
        is_installed_simulator=True,
        on_card=False,
        python=toolchain.ttnn_python,
        build_environment=toolchain.build_environment(),
        environment=environment,
    )
