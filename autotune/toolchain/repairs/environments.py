"""The variables that point each pinned release at its repairs, and keep concurrent runs apart."""

import json
import os
import re
from pathlib import Path

from autotune.support.loopback import require_loopback
from autotune.toolchain.repairs.health import SIMULATOR_LOG
from cost_models.errors import InputError
from cost_models.problem.hardware import Board
from cost_models.vocabulary import ChipName, Grid

DRIVER_HOST = "localhost"  # where 0.81.1's driver listens, given TT_SIMULATOR_LOCALHOST
MAX_SOCKET_FOLDER_BYTES = 80  # a unix socket's path has 107, and the driver adds to ours
# Settings of the user's own TT-Metalium or Python, which would misdirect ours.
FOREIGN_PREFIXES = ("TT_", "TTNN_", "NNG_", "PYTHON", "ARCH_NAME", "LD_LIBRARY_PATH")

# The mock device's grid, by the mask of Tensix rows (Wormhole) or columns (Blackhole) that are fused off.
GRID_OF_HARVEST_MASK = {
    ChipName.WORMHOLE: {1: Grid(8, 8), 0: Grid(8, 9)},
    ChipName.BLACKHOLE: {192: Grid(11, 10), 128: Grid(12, 10), 0: Grid(13, 10)},
}
DRAM_MASK_OF_BANKS = {ChipName.WORMHOLE: {12: 0}, ChipName.BLACKHOLE: {8: 0, 7: 8}}


def _without_foreign_settings() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if not name.startswith(FOREIGN_PREFIXES)}


def is_plain_path(path: Path) -> bool:
    """The vendor's kernel build puts paths into shell commands unquoted."""
    return re.fullmatch(r"[\w/.+@-]+", str(path)) is not None


def host_build(repairs: Path, metalium: Path) -> dict[str, str]:
    launcher = repairs / "quick_launcher"
    return _without_foreign_settings() | {
        "CMAKE_PREFIX_PATH": str(metalium),
        "CMAKE_CXX_COMPILER_LAUNCHER": str(launcher),
        "LDFLAGS": f"-L{metalium}/lib -Wl,--no-as-needed,-rpath,{metalium}/lib -lspdlog -lfmt",  # for the launcher
    }


def mock(repairs: Path, board: Board, scratch: Path) -> dict[str, str]:
    chip = board.chip.name
    holding = (
        mask for mask, grid in GRID_OF_HARVEST_MASK[chip].items() if grid.x >= board.grid.x and grid.y >= board.grid.y
    )
    harvest_mask, dram_mask = next(holding, None), DRAM_MASK_OF_BANKS[chip].get(board.dram_banks)
    if harvest_mask is None or dram_mask is None:
        raise InputError(f"ttnn has no mock {chip} device with a {board.grid} grid and {board.dram_banks} DRAM banks")
    descriptor = scratch / "cluster.yaml"
    descriptor.write_text(_cluster_descriptor(chip, harvest_mask, dram_mask))
    settings = {"TT_METAL_MOCK_CLUSTER_DESC_PATH": str(descriptor), "TT_LOGGER_LEVEL": "off"}
    if board.grid != GRID_OF_HARVEST_MASK[chip][harvest_mask]:
        settings["TT_METAL_CORE_GRID_OVERRIDE_TODEPRECATE"] = f"{board.grid.x - 1},{board.grid.y - 1}"
    return _ttnn(repairs / "mock", scratch) | settings


def ttnn_simulator(repairs: Path, chip: ChipName, scratch: Path) -> dict[str, str]:
    require_loopback(DRIVER_HOST)
    return (
        _ttnn(repairs / "ttnn", scratch)
        | _simulator(repairs / "ttnn", chip, scratch)
        | {
            "TT_SIMULATOR_LOCALHOST": "1",
            "TT_METAL_SIMULATOR_SERVE_OVER_SOCKETS": "0",
            "TT_METAL_DISABLE_SFPLOADMACRO": "1",  # wolfpine lacks the instruction
        }
    )


def metalium_simulator(repairs: Path, chip: ChipName, scratch: Path) -> dict[str, str]:
    # The driver's unix socket is /tmp/$USER_<time>_<name>, and it never removes it. This USER puts it in `scratch`.
    socket_folder = os.path.relpath(scratch.resolve(), Path("/tmp").resolve())
    if len(os.fsencode(socket_folder)) > MAX_SOCKET_FOLDER_BYTES:
        raise InputError(f"{scratch} is too long a path for the simulator's socket; set TMPDIR to a shorter one")
    return (
        _without_foreign_settings()
        | _simulator(repairs / "metalium", chip, scratch)
        | {
            "USER": f"{socket_folder}/",
            "NNG_SOCKET_NAME": "sim",
            "TT_METAL_HOME": str(repairs / "metalium"),
            "TT_METAL_CACHE": str(scratch / "jit"),
            "TT_METAL_INSPECTOR_LOG_PATH": str(scratch / "inspector"),
            "TT_METAL_LOGGER_LEVEL": "error",
        }
    )


def _ttnn(root: Path, scratch: Path) -> dict[str, str]:
    return _without_foreign_settings() | {
        "PYTHONNOUSERSITE": "1",
        "TT_METAL_RUNTIME_ROOT": str(root),
        "TT_METAL_CACHE": f"{scratch / 'jit'}/",
        "TT_METAL_LOGS_PATH": str(scratch),
        "TT_METAL_INSPECTOR": "0",
        "TT_METAL_INSPECTOR_RPC": "0",
        "TT_LOGGER_LEVEL": "error",
        "LOGURU_LEVEL": "WARNING",
        "OMPI_MCA_btl": "self",  # MPI then opens no port
        "OMPI_MCA_orte_tmpdir_base": str(scratch),
    }


def _simulator(root: Path, chip: ChipName, scratch: Path) -> dict[str, str]:
    if not is_plain_path(scratch):
        raise InputError(f"the vendor's kernel build cannot work in {scratch}; set TMPDIR to a plainer path")
    return {
        "TT_METAL_SIMULATOR": str(root / chip),
        "TT_METAL_SLOW_DISPATCH_MODE": "1",
        "AUTOTUNE_SIMULATOR_LOG": str(scratch / SIMULATOR_LOG),
        "TMPDIR": str(scratch),
    }


def _cluster_descriptor(chip: ChipName, harvest_mask: int, dram_mask: int) -> str:
    """One chip, in UMD's YAML. The wheel ships no such file."""
    harvesting = {"noc_translation": True, "harvest_mask": harvest_mask}
    if chip is ChipName.WORMHOLE:
        architecture, chips, board_id, board_type = "wormhole_b0", "{0: [0, 0, 0, 0]}", 72059269368820737, "n150"
    else:
        architecture, chips, board_id, board_type = "blackhole", "{}", 4402341478400, "p150"
        harvesting |= {"dram_harvesting_mask": dram_mask, "eth_harvesting_mask": 288, "pcie_harvesting_mask": 2}
    return (
        f"arch: {{0: {architecture}}}\n"
        f"chips: {chips}\n"
        "ethernet_connections: []\n"
        "chips_with_mmio: [{0: 0}]\n"
        f"harvesting: {{0: {json.dumps(harvesting)}}}\n"
        f"boards: [[{{board_id: {board_id}}}, {{board_type: {board_type}}}, {{chips: [0]}}]]\n"
    )
