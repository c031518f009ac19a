"""Where the toolchain is, and the environments in which its programs run."""

import os
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from autotune.devices.toolchain.mock.environment import find_ttnn, mock_environment
from autotune.devices.toolchain.repairs import environments
from autotune.devices.toolchain.repairs.build import build_repairs, repairs_digest
from autotune.devices.toolchain.repairs.pins import METALIUM, TORCH, TTNN, Packages
from cost_models.problem.hardware import Board
from cost_models.vocabulary import ChipName

FOLDER_VARIABLE = "AUTOTUNE_TOOLCHAIN"
STAMP = ".complete"  # written last, so a part that an interrupt cut short is made again


@dataclass(frozen=True)
class Toolchain:
    """The parts of a toolchain folder. Each environment is complete: pass it in place of `os.environ`.

    `scratch` is a folder of that one run's own, which takes every file that the run leaves.
    """

    folder: Path

    def prefix(self, packages: Packages) -> Path:
        return self.folder / packages.folder_name

    @property
    def metalium_prefix(self) -> Path:
        return self.prefix(METALIUM)

    @property
    def ttnn_python(self) -> Path:
        return self.prefix(TTNN) / "bin/python"

    @property
    def script_python(self) -> Path:
        """The toolchain's Python for scripts: the one with torch and pytest beside ttnn, if that is installed."""
        return self.prefix(TORCH if self.has(TORCH) else TTNN) / "bin/python"

    @property
    def repairs(self) -> Path:
        """Named after its sources, so that two releases of autotune can share a toolchain."""
        return self.folder / f"repairs-{repairs_digest()}"

    def lock(self) -> FileLock:
        return FileLock(self.folder / ".lock")

    def has(self, packages: Packages) -> bool:
        stamp = self.prefix(packages) / STAMP
        return stamp.is_file() and stamp.read_text() == self.stamp_text(packages)

    def stamp_text(self, packages: Packages) -> str:
        """Names the folder too, since conda's packages stop working when they are moved."""
        return "\n".join((*packages.conda, *packages.pip, str(self.folder)))

    def refresh_repairs(self) -> None:
        """Build this release's repairs unless they are there. It takes seconds and no network."""
        if (self.repairs / STAMP).exists():
            return
        with self.lock():
            if not (self.repairs / STAMP).exists():
                build_repairs(self.repairs, metalium=self.metalium_prefix, ttnn=self.prefix(TTNN))
                (self.repairs / STAMP).touch()

    def build_environment(self) -> dict[str, str]:
        """The environment in which CMake finds TT-Metalium."""
        return environments.host_build(self.repairs, self.metalium_prefix)

    def mock_environment(self, board: Board, scratch: Path) -> dict[str, str]:
        """The environment in which `ttnn_python` opens a mock with the board's grid and DRAM banks."""
        return mock_environment(find_ttnn(self.ttnn_python), board, scratch)

    def ttnn_simulator_environment(self, chip: ChipName, scratch: Path) -> dict[str, str]:
        """The environment in which `ttnn_python` opens the simulator. Refused unless its port would be on loopback."""
        return environments.ttnn_simulator(self.repairs, chip, scratch)

    def metalium_simulator_environment(self, chip: ChipName, scratch: Path) -> dict[str, str]:
        """The environment in which a host program, built in `build_environment`, opens the simulator."""
        return environments.metalium_simulator(self.repairs, chip, scratch)


def toolchain_folder() -> Path:
    named = os.environ.get(FOLDER_VARIABLE)
    return (Path(named).expanduser() if named else user_cache_path("tensix-autotune") / "toolchain").resolve()


def find_toolchain() -> Toolchain | None:
    """The installed toolchain, ready for use, or None."""
    toolchain = Toolchain(toolchain_folder())
    if not (toolchain.has(METALIUM) and toolchain.has(TTNN)):
        return None
    toolchain.refresh_repairs()
    return toolchain
