"""The variables and files that make a Python's ttnn open a mock device."""

import json
import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from autotune.devices.toolchain.mock.cluster import mock_cluster
from autotune.devices.toolchain.mock.placeholder import install_placeholder_compiler
from autotune.devices.toolchain.repairs.environments import require_plain_scratch, ttnn_settings
from cost_models.errors import InputError
from cost_models.problem.hardware import Board

LOOK_TIMEOUT_S = 60
# The vendor's settings that would reach a card or a simulator, or put placeholders into a real kernel cache.
MISDIRECTING_PREFIXES = ("TT_METAL_", "TT_MESH_", "TT_VISIBLE_", "TT_SIM", "TT_LOGGER_", "NNG_", "ARCH_NAME")
LAST_LINE_OF_CORES = {"wormhole_b0_80_arch.yaml": "[0-9]+-11", "blackhole_140_arch.yaml": "16-[0-9]+"}  # as X-Y
_LOOK_FOR_TTNN = """
import sys
del sys.path[:sys.path[0] == ""]
import importlib.metadata, importlib.util, json
spec = importlib.util.find_spec("ttnn")
versions = [each.version for each in importlib.metadata.distributions(name="ttnn")]
print(json.dumps([spec and spec.origin, versions and versions[0]]))
"""


@dataclass(frozen=True, kw_only=True)
class Installation:
    """One Python's ttnn."""

    python: Path
    root: Path  # holds the kernels and the chips' descriptors
    version: str  # as the package states it; empty if it states none

    @property
    def needs_slow_dispatch(self) -> bool:
        """Before 0.75, opening the mock crashes as it loads the kernels of fast dispatch or of the fabric."""
        numbers = re.match(r"0\.([0-9]+)", self.version)
        return numbers is not None and int(numbers[1]) < 75


def find_ttnn(python: Path, *, python_path: str | None = None, cwd: Path | None = None) -> Installation:
    """Asks `python` where its ttnn is, which takes a moment only: ttnn is not imported.

    `python_path` replaces PYTHONPATH, and its relative parts start at `cwd`.
    """
    try:
        answer = subprocess.run(
            [python, "-c", _LOOK_FOR_TTNN],
            cwd=cwd,
            env=None if python_path is None else os.environ | {"PYTHONPATH": python_path},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=LOOK_TIMEOUT_S,
            check=True,
        )
        origin, version = json.loads(answer.stdout.splitlines()[-1])
    except (OSError, subprocess.SubprocessError, ValueError, IndexError, TypeError):
        raise InputError(f"{python} does not answer as a Python; give --python the one that runs your model") from None
    if not origin:
        raise InputError(f"{python} has no ttnn; give --python the one that runs your model, or `pip install ttnn`")
    # A wheel keeps them inside the package. A source checkout has the package at ttnn/ttnn.
    root = next((folder for folder in Path(origin).parents if (folder / "tt_metal/soc_descriptors").is_dir()), None)
    if root is None:
        raise InputError(f"the ttnn at {Path(origin).parent} has no tt_metal folder in it or above it; reinstall it")
    return Installation(python=python, root=root, version=version or "")


def mock_environment(ttnn: Installation, board: Board, scratch: Path, *, chips: int | None = None) -> dict[str, str]:
    """A whole environment for `ttnn.python`, whose devices then have the board's grid and DRAM banks, and run nothing.

    `scratch` is a folder of that run's own. It takes the mock's files and all that ttnn leaves.
    """
    require_plain_scratch(scratch)
    cluster = mock_cluster(board, chips)
    (scratch / "cluster.yaml").write_text(cluster.descriptor)
    root = scratch / "mock"
    shutil.rmtree(root, ignore_errors=True)
    _build_root(root, ttnn.root)
    settings = ttnn_settings(root, scratch) | {
        "TT_METAL_MOCK_CLUSTER_DESC_PATH": str(scratch / "cluster.yaml"),
        "TT_LOGGER_LEVEL": "off",
    }
    if board.grid != cluster.grid:
        settings["TT_METAL_CORE_GRID_OVERRIDE_TODEPRECATE"] = f"{board.grid.x - 1},{board.grid.y - 1}"
    if ttnn.needs_slow_dispatch:
        _remove_dispatch_cores(root / "tt_metal/soc_descriptors")
        settings["TT_METAL_SLOW_DISPATCH_MODE"] = "1"
    return {name: value for name, value in os.environ.items() if _is_harmless(name)} | settings


def _is_harmless(name: str) -> bool:
    """Models find their own files through TT_METAL_HOME, which these releases no longer read."""
    return name == "TT_METAL_HOME" or not name.startswith(MISDIRECTING_PREFIXES)


def _build_root(root: Path, original: Path) -> None:
    """Links to all of `original` but its compiler, and a copy of the chips' descriptors."""
    install_placeholder_compiler(root / "runtime/sfpi/compiler/bin")
    shutil.copytree(original / "tt_metal/soc_descriptors", root / "tt_metal/soc_descriptors")
    for folder in ("tt_metal", "runtime", ""):
        for part in (original / folder).glob("*"):
            if not (root / folder / part.name).exists():
                (root / folder / part.name).symlink_to(part)


def _remove_dispatch_cores(descriptors: Path) -> None:
    """Slow dispatch gives programs the row or column of cores that a card keeps for dispatch."""
    for name, cores in LAST_LINE_OF_CORES.items():
        text = (descriptors / name).read_text()
        workers = text[text.index("functional_workers:") :].partition("]")[0]
        (descriptors / name).write_text(text.replace(workers, re.sub(rf"\b{cores}\b,?", "", workers)))
