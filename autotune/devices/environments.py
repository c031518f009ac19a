"""The one place that chooses a Python with ttnn, and the environment in which that opens the wanted device."""

import os
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

from autotune.devices.toolchain.locations import Toolchain, find_toolchain, toolchain_folder
from autotune.devices.toolchain.mock.environment import MISDIRECTING_PREFIXES, Installation, find_ttnn, mock_environment
from autotune.devices.toolchain.repairs.environments import require_plain_scratch, ttnn_settings
from autotune.devices.vocabulary import SIMULATOR_VARIABLE, DeviceRequest
from autotune.support.loopback import require_own_simulator_on_loopback
from autotune.support.processes import find_program
from cost_models.errors import InputError
from cost_models.problem.hardware import Board
from cost_models.vocabulary import ChipName, DeviceKind, Grid

SIMULATED_GRIDS = {ChipName.WORMHOLE: Grid(8, 9), ChipName.BLACKHOLE: Grid(13, 10)}
SIMULATED_BANKS = {ChipName.WORMHOLE: 12, ChipName.BLACKHOLE: 8}
_DESCRIPTORS = {ChipName.WORMHOLE: "wormhole_b0_80_arch.yaml", ChipName.BLACKHOLE: "blackhole_140_arch.yaml"}
_DESCRIPTOR_BESIDE_LIBRARY = "soc_descriptor.yaml"


@dataclass(frozen=True, kw_only=True)
class SoftwareStack:
    """Software, and the device that it will open."""

    description: str
    kind: DeviceKind
    python: Path | None  # None for a host program in C++
    environment: dict[str, str]  # whole: pass it in place of os.environ
    is_installed_simulator: bool = False  # the toolchain's, which is slow and has no block floats
    has_installed_compiler: bool = False  # the toolchain's, which is older than its ttnn


def ttnn_stack(
    request: DeviceRequest, board: Board, scratch: Path, *, chips: int | None = None, ttnn: Installation | None = None
) -> SoftwareStack:
    """The ttnn and the device that a request asks for.

    Without a Python, the request gets the toolchain's. `scratch` is a folder of that one run's own.

    `ttnn` takes the place of the request's Python, for a caller that has found its ttnn already.
    """
    python = ttnn.python if ttnn else None
    if request.python and not ttnn:
        python = find_program(request.python, "--python")
    if request.kind is DeviceKind.MOCK:
        ttnn = ttnn or find_ttnn(python or required_toolchain("the mock device").ttnn_python)
        environment = mock_environment(ttnn, board, scratch, chips=chips)
        return SoftwareStack(
            description=f"a mock {board.name}", kind=DeviceKind.MOCK, python=ttnn.python, environment=environment
        )
    if request.named_simulator:
        return _named_simulator(request.named_simulator, python, board.chip.name, scratch)
    if request.kind is DeviceKind.SIMULATOR:
        return _installed_simulator(python, board.chip.name, scratch)
    if python is None:
        raise InputError("a card needs your own ttnn; name the Python that has it with --python")
    environment = {name: value for name, value in os.environ.items() if name != SIMULATOR_VARIABLE}
    return SoftwareStack(
        description=f"your ttnn ({python}) on your card", kind=DeviceKind.CARD, python=python, environment=environment
    )


def required_toolchain(purpose: str) -> Toolchain:
    toolchain = find_toolchain()
    if toolchain is None:
        raise InputError(f"{purpose} needs the toolchain, which is not installed; run `autotune toolchain install`")
    return toolchain


def _installed_simulator(python: Path | None, chip: ChipName, scratch: Path) -> SoftwareStack:
    toolchain = required_toolchain("the simulator")
    return SoftwareStack(
        description=f"ttnn 0.81.1 on the installed {chip} simulator",
        kind=DeviceKind.SIMULATOR,
        python=python or toolchain.ttnn_python,
        environment=toolchain.ttnn_simulator_environment(chip, scratch),
        is_installed_simulator=True,
        has_installed_compiler=True,
    )


def _named_simulator(simulator: Path, python: Path | None, chip: ChipName, scratch: Path) -> SoftwareStack:
    """ttsim is a library, which gets all that it needs. Any other simulator is a folder, and is taken as it is."""
    if not simulator.exists():
        raise InputError(f"there is no simulator {simulator}; give --simulator, or {SIMULATOR_VARIABLE}, a libttsim.so")
    if not simulator.is_dir() and simulator.suffix != ".so":
        raise InputError(f"{simulator} is not a simulator; give ttsim's library for {chip}, whose name ends in .so")
    named = {SIMULATOR_VARIABLE: str(simulator)}
    require_own_simulator_on_loopback(os.environ | named)
    is_toolchains = python is None or python.is_relative_to(toolchain_folder())
    if python is None or is_toolchains:
        installed = _installed_simulator(python, chip, scratch)
        python, environment = installed.python, installed.environment | named
    elif simulator.is_dir():
        environment = os.environ | named
    else:
        require_plain_scratch(scratch)
        environment = {name: value for name, value in os.environ.items() if not name.startswith(MISDIRECTING_PREFIXES)}
        environment |= {name: os.environ[name] for name in ("TT_METAL_HOME",) if name in os.environ}
        environment |= ttnn_settings(find_ttnn(python).root, scratch)
    if not simulator.is_dir():
        environment |= _library_settings(simulator, Path(environment["TT_METAL_RUNTIME_ROOT"]), chip, scratch)
    return SoftwareStack(
        description=f"{'ttnn 0.81.1' if is_toolchains else f'your ttnn ({python})'} on your simulator ({simulator})",
        kind=DeviceKind.SIMULATOR,
        python=python,
        environment=environment,
        has_installed_compiler=is_toolchains,
    )


def _library_settings(library: Path, root: Path, chip: ChipName, scratch: Path) -> dict[str, str]:
    """ttnn looks for the chip's descriptor beside the library, so the library is linked into a folder of ours."""
    folder = scratch / "ttsim"
    folder.mkdir()
    (folder / library.name).symlink_to(library)
    descriptor = library.with_name(_DESCRIPTOR_BESIDE_LIBRARY)
    if not descriptor.is_file():
        descriptor = root / "tt_metal/soc_descriptors" / _DESCRIPTORS[chip]
    shutil.copyfile(descriptor, folder / _DESCRIPTOR_BESIDE_LIBRARY)
    return {
        SIMULATOR_VARIABLE: str(folder / library.name),
        "TT_METAL_SLOW_DISPATCH_MODE": "1",
        "TT_METAL_DISABLE_SFPLOADMACRO": "1",
    }


def with_grid_of(board: Board, stack: SoftwareStack) -> SoftwareStack:
    """A simulator has more cores than most boards. A script that should find the board must not see those."""
    grid, banks = SIMULATED_GRIDS[board.chip.name], SIMULATED_BANKS[board.chip.name]
    if stack.kind is not DeviceKind.SIMULATOR:
        return stack
    if board.grid.x > grid.x or board.grid.y > grid.y or board.dram_banks != banks:
        raise InputError(
            f"a simulated {board.chip.name} has {grid} cores and {banks} DRAM banks, so it cannot stand in for "
            f"{board.name} with {board.grid} and {board.dram_banks}; use --device mock or card"
        )
    override = {"TT_METAL_CORE_GRID_OVERRIDE_TODEPRECATE": f"{board.grid.x - 1},{board.grid.y - 1}"}
    return replace(stack, environment=stack.environment | override)
