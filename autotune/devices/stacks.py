"""Choosing what runs a bundle: its launcher, and the user's own software and device or the installed simulator."""

import os
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from autotune.devices.environments import SoftwareStack, required_toolchain, ttnn_stack
from autotune.devices.toolchain.install import build_tool_problems
from autotune.devices.vocabulary import SIMULATOR_VARIABLE, DeviceRequest, Launcher
from autotune.support.loopback import require_own_simulator_on_loopback
from autotune.support.processes import Workspace, find_program
from cost_models.errors import InputError
from cost_models.problem.hardware import Board
from cost_models.vocabulary import DeviceKind

CARDS = Path("/dev/tenstorrent")  # the kernel driver makes a numbered node here for each card
ROOT_VARIABLES = ("TT_METAL_HOME", "TT_METAL_RUNTIME_ROOT")
PROBE_TIMEOUT_S = 120
_FINDS_METALIUM = "cmake_minimum_required(VERSION 3.22)\nproject(probe CXX)\nfind_package(TT-Metalium REQUIRED)\n"


class BundleStack(NamedTuple):
    """What runs a bundle."""

    launcher: Launcher
    software: SoftwareStack
    build_environment: dict[str, str]  # for CMake, which only host.cpp needs


def choose_stack(space: Workspace, board: Board, request: DeviceRequest, launcher: Launcher | None) -> BundleStack:
    """The default launcher is host.cpp, unless the request names a ttnn, or a simulator that only ttnn can drive."""
    if request.python:
        find_program(request.python, "--python")
    if request.python or request.simulator:
        launcher = launcher or Launcher.TTNN
    simulator = request.named_simulator
    wants_host = launcher is not Launcher.TTNN
    if wants_host and (launcher or not simulator) and (problems := build_tool_problems()):
        raise InputError(f"cannot build host.cpp: {problems[0]}; or use --launcher {Launcher.TTNN}")
    if request.kind is DeviceKind.SIMULATOR and not simulator:
        return _installed_stack(space, board, launcher, why="as asked")
    lacking = _lacking(space, request, wants_host=wants_host)
    if wants_host and not lacking:
        return _own_metalium(simulator)
    if simulator and launcher is Launcher.HOST:
        raise InputError(f"cannot run host.cpp on {simulator}: {lacking}; or use --launcher {Launcher.TTNN}")
    if simulator or not lacking:
        return BundleStack(Launcher.TTNN, ttnn_stack(request, board, space.folder), {})
    if request.kind is DeviceKind.CARD:
        raise InputError(f"cannot run on a card: {lacking}")
    return _installed_stack(space, board, launcher, why=lacking)


def _lacking(space: Workspace, request: DeviceRequest, *, wants_host: bool) -> str | None:
    """Why the user's own software cannot run the bundle, if it cannot."""
    if not request.named_simulator and not any(CARDS.glob("[0-9]*")):
        return f"there is no card in {CARDS}" + (", so --python is not used" if request.python else "")
    if not wants_host:
        return None if request.python else "no --python names your ttnn"
    if problems := build_tool_problems():
        return problems[0]
    (space.folder / "probe").mkdir()
    (space.folder / "probe/CMakeLists.txt").write_text(_FINDS_METALIUM)
    command = ["cmake", "-S", "probe", "-B", "probe/build"]
    found = space.run(command, environment=_own_build_environment(dict(os.environ)), timeout_s=PROBE_TIMEOUT_S)
    return None if found.succeeded else "CMake finds no TT-Metalium; set TT_METAL_HOME or CMAKE_PREFIX_PATH to yours"


def _own_build_environment(environment: dict[str, str]) -> dict[str, str]:
    """A source checkout of tt-metal installs itself into its build folder."""
    roots = [Path(environment[name]).absolute() for name in ROOT_VARIABLES if environment.get(name)]
    prefixes = [environment.get("CMAKE_PREFIX_PATH"), *(str(root / part) for root in roots for part in ("build", ""))]
    return environment | {"CMAKE_PREFIX_PATH": os.pathsep.join(filter(None, prefixes))}


def _own_metalium(simulator: Path | None) -> BundleStack:
    environment = {name: value for name, value in os.environ.items() if name != SIMULATOR_VARIABLE}
    if simulator:
        environment[SIMULATOR_VARIABLE] = str(simulator)
    require_own_simulator_on_loopback(environment)
    if home := environment.get("TT_METAL_HOME"):
        environment = {"TT_METAL_RUNTIME_ROOT": home} | environment  # the same folder, by its name in newer releases
    software = SoftwareStack(
        description="your TT-Metalium on " + (f"your simulator ({simulator})" if simulator else "your card"),
        kind=DeviceKind.SIMULATOR if simulator else DeviceKind.CARD,
        python=None,
        environment=environment,
    )
    return BundleStack(Launcher.HOST, software, _own_build_environment(environment))


def _installed_stack(space: Workspace, board: Board, launcher: Launcher | None, *, why: str) -> BundleStack:
    toolchain = required_toolchain(f"the simulator ({why})")
    chip = board.chip.name
    if launcher is Launcher.TTNN:
        software = ttnn_stack(DeviceRequest(kind=DeviceKind.SIMULATOR), board, space.folder)
        return BundleStack(launcher, replace(software, description=f"{software.description} ({why})"), {})
    software = SoftwareStack(
        description=f"TT-Metalium 0.59 on the installed {chip} simulator ({why})",
        kind=DeviceKind.SIMULATOR,
        python=None,
        environment=toolchain.metalium_simulator_environment(chip, space.folder),
        is_installed_simulator=True,
    )
    return BundleStack(Launcher.HOST, software, toolchain.build_environment())
