"""The variables that point each pinned release at its repairs, and keep concurrent runs apart."""

import os
import re
from pathlib import Path

from autotune.devices.toolchain.repairs.health import SIMULATOR_LOG
from autotune.support.loopback import require_loopback
from cost_models.errors import InputError
from cost_models.vocabulary import ChipName

DRIVER_HOST = "localhost"  # where 0.81.1's driver listens, given TT_SIMULATOR_LOCALHOST
MAX_SOCKET_FOLDER_BYTES = 80  # a unix socket's path has 107, and the driver adds to ours
# Settings of the user's own TT-Metalium or Python, which would misdirect ours.
FOREIGN_PREFIXES = ("TT_", "TTNN_", "NNG_", "PYTHON", "ARCH_NAME", "LD_LIBRARY_PATH")


def _without_foreign_settings() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if not name.startswith(FOREIGN_PREFIXES)}


def is_plain_path(path: Path) -> bool:
    """The vendor's kernel build puts paths into shell commands unquoted."""
    return re.fullmatch(r"[\w/.+@-]+", str(path)) is not None


def require_plain_scratch(scratch: Path) -> None:
    if not is_plain_path(scratch):
        raise InputError(f"the vendor's kernel build cannot work in {scratch}; set TMPDIR to a plainer path")


def host_build(repairs: Path, metalium: Path) -> dict[str, str]:
    launcher = repairs / "quick_launcher"
    return _without_foreign_settings() | {
        "CMAKE_PREFIX_PATH": str(metalium),
        "CMAKE_CXX_COMPILER_LAUNCHER": str(launcher),
        "LDFLAGS": f"-L{metalium}/lib -Wl,--no-as-needed,-rpath,{metalium}/lib -lspdlog -lfmt",  # for the launcher
    }


def ttnn_simulator(repairs: Path, chip: ChipName, scratch: Path) -> dict[str, str]:
    require_loopback(DRIVER_HOST)
    return (
        _without_foreign_settings()
        | ttnn_settings(repairs / "ttnn", scratch)
        | _simulator(repairs / "ttnn", chip, scratch)
        | {
            "PYTHONNOUSERSITE": "1",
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


def ttnn_settings(root: Path, scratch: Path) -> dict[str, str]:
    """The variables that make ttnn read its kernels from `root`, write only to `scratch`, and open no port."""
    return {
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
    require_plain_scratch(scratch)
    return {
        "TT_METAL_SIMULATOR": str(root / chip),
        "TT_METAL_SLOW_DISPATCH_MODE": "1",
        "AUTOTUNE_SIMULATOR_LOG": str(scratch / SIMULATOR_LOG),
        "TMPDIR": str(scratch),
    }
