"""Setting up the toolchain, and saying how much of it is there."""

import os
import platform
import shutil
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from filelock import Timeout

from autotune.devices.toolchain.locations import FOLDER_VARIABLE, STAMP, Toolchain, toolchain_folder
from autotune.devices.toolchain.repairs.environments import is_plain_path
from autotune.devices.toolchain.repairs.pins import PARTS, SITE_PACKAGES, TORCH, TTNN, Packages
from autotune.support.files import write_text
from autotune.support.processes import Command, workspace
from cost_models.errors import InputError

PACKAGE_MANAGERS = ("micromamba", "mamba", "conda")
DOWNLOAD_TIMEOUT_S = 3600
KEEP_OTHER_REPAIRS_S = 30 * 24 * 3600  # another release of autotune may be using them, and would build them again
FREE_BYTES_NEEDED = 6 * 10**9


@dataclass(frozen=True, kw_only=True)
class ToolchainStatus:
    folder: Path
    parts: dict[str, bool]  # whether each is installed
    problems: tuple[str, ...]  # what this machine lacks, each with its fix

    @property
    def ready(self) -> bool:
        return all(self.parts.values()) and not self.problems


def toolchain_status() -> ToolchainStatus:
    """What is installed, and what stands in the way. Changes nothing."""
    toolchain = Toolchain(toolchain_folder())
    parts = {packages.title: toolchain.has(packages) for packages in PARTS}
    problems = _machine_problems(toolchain.folder) + build_tool_problems()
    if not all(parts.values()):
        problems += _download_problems(toolchain.folder)
    return ToolchainStatus(folder=toolchain.folder, parts=parts, problems=tuple(problems))


def install_toolchain(*, progress: Callable[[str], None] = lambda step: None) -> ToolchainStatus:
    """Install what is missing of the toolchain, in $AUTOTUNE_TOOLCHAIN or the user's cache."""
    if problems := toolchain_status().problems:
        raise InputError("cannot install the toolchain:\n" + "\n".join(f"- {problem}" for problem in problems))
    toolchain = Toolchain(toolchain_folder())
    toolchain.folder.mkdir(parents=True, exist_ok=True)
    with _exclusively(toolchain, progress):
        for packages in PARTS:
            if not toolchain.has(packages):
                progress(f"Installing {packages.title}")
                _install(toolchain, packages)
        for repairs in set(toolchain.folder.glob("repairs-*")) - {toolchain.repairs}:
            if time.time() - repairs.stat().st_mtime > KEEP_OTHER_REPAIRS_S:
                shutil.rmtree(repairs)
    toolchain.refresh_repairs()
    return toolchain_status()


def build_tool_problems() -> list[str]:
    """What is missing for building a host program."""
    tools = {
        "CMake": ("cmake",),
        "C++ compiler": (os.environ.get("CXX") or "c++", "g++", "clang++"),
        "make": ("make",),
    }
    return [
        f"there is no {tool} on PATH; on Debian or Ubuntu, run: sudo apt install cmake g++ make"
        for tool, names in tools.items()
        if not any(map(shutil.which, names))
    ]


def _exclusively(toolchain: Toolchain, progress: Callable[[str], None]) -> AbstractContextManager[object]:
    try:
        return toolchain.lock().acquire(blocking=False)
    except Timeout:
        progress("Waiting for another installation in this folder")
        return toolchain.lock().acquire()


def _machine_problems(folder: Path) -> list[str]:
    problems = []
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        problems.append("Tenstorrent's packages are for Linux on x86-64 only; use such a machine or container")
    if not is_plain_path(folder):
        problems.append(
            f"the vendor's kernel build cannot work in {folder}, whose name holds a space or a shell character; "
            f"set {FOLDER_VARIABLE} to a plainer path"
        )
    return problems


def _download_problems(folder: Path) -> list[str]:
    problems = []
    if _package_manager() is None:
        problems.append(
            "TT-Metalium comes from conda-forge, and there is no micromamba, mamba or conda on PATH; "
            "install one (micromamba is a single file)"
        )
    free_bytes = shutil.disk_usage(next(place for place in (folder, *folder.parents) if place.exists())).free
    if free_bytes < FREE_BYTES_NEEDED:
        problems.append(
            f"{folder} has {free_bytes / 1e9:.1f} GB free, and installing needs {FREE_BYTES_NEEDED / 1e9:.0f} GB; "
            f"free some, or set {FOLDER_VARIABLE} to a folder on another disk"
        )
    return problems


def _package_manager() -> str | None:
    return next(filter(None, map(shutil.which, PACKAGE_MANAGERS)), None)


def _install(toolchain: Toolchain, packages: Packages) -> None:
    prefix = toolchain.prefix(packages)
    linked_to_it = () if packages is TORCH else toolchain.folder.glob("repairs-*")
    for stale in (*linked_to_it, *filter(Path.exists, [prefix])):
        shutil.rmtree(stale)
    channel = ("--override-channels", "--channel", "conda-forge")
    _download([str(_package_manager()), "create", "--yes", "--prefix", prefix, *channel, *packages.conda], packages)
    if packages.pip:
        _download([prefix / "bin/python", "-I", "-m", "pip", "install", *packages.pip], packages)
    if packages is TORCH:
        write_text(prefix / SITE_PACKAGES / "ttnn.pth", f"{toolchain.prefix(TTNN) / SITE_PACKAGES}\n")
    (prefix / STAMP).write_text(toolchain.stamp_text(packages))


def _download(command: Command, packages: Packages) -> None:
    with workspace() as space:
        finished = space.run(command, timeout_s=DOWNLOAD_TIMEOUT_S)
    if not finished.succeeded:
        raise InputError(
            f"installing {packages.title} failed. Check the network, then run `autotune toolchain install` again. "
            f"{Path(command[0]).name} ended with:\n{finished.last_lines()}"
        )
