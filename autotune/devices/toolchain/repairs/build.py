"""Builds the repairs folder: overlays of the installed packages, with copies of our scripts beside them.

The folder names nothing outside the toolchain, so it outlives the autotune that built it.
"""

import hashlib
import re
import shutil
from functools import cache
from pathlib import Path

from autotune.devices.toolchain.repairs.elf import copy_repairing
from autotune.devices.toolchain.repairs.minimal import overlay_operations
from autotune.devices.toolchain.repairs.pins import SITE_PACKAGES
from autotune.support.processes import workspace
from cost_models.errors import InputError
from cost_models.vocabulary import ChipName

SOURCES = Path(__file__).parent
METALIUM_DATA = "libexec/tt-metalium"
SFPI = f"{METALIUM_DATA}/runtime/sfpi"
CPU_OF_CHIP = {ChipName.WORMHOLE: "tt-wh", ChipName.BLACKHOLE: "tt-bh"}


@cache
def repairs_digest() -> str:
    digest = hashlib.sha256()
    for path in sorted(path for path in SOURCES.rglob("*") if path.suffix in (".py", ".sh")):
        digest.update(path.name.encode() + b"\0" + path.read_bytes())
    return digest.hexdigest()[:12]


def build_repairs(folder: Path, *, metalium: Path, ttnn: Path) -> None:
    """`metalium` and `ttnn` are the two conda prefixes."""
    if folder.exists():
        shutil.rmtree(folder)
    site_packages = ttnn / SITE_PACKAGES
    shutil.copytree(SOURCES / "adapter", folder / "adapter", ignore=shutil.ignore_patterns("__pycache__"))
    _shim("quick_launcher.sh", folder / "quick_launcher")
    _link(folder / "python", ttnn / "bin/python")
    # At the same depth as in the prefix, so that the compiler's relative search path still reaches lib/.
    shutil.copytree(metalium / SFPI, folder / "sfpi" / SFPI, symlinks=True, copy_function=copy_repairing)
    _link(folder / "sfpi/lib", metalium / "lib")
    _metalium_root(folder / "metalium", metalium, sfpi=folder / "sfpi" / SFPI)
    _ttnn_root(folder / "ttnn", site_packages / "ttnn", sfpi=folder / "sfpi" / SFPI)
    for chip in ChipName:
        for stack, descriptor in _soc_descriptors(chip, metalium, site_packages).items():
            _shim("run_simulator.sh", folder / stack / chip / "run.sh")
            (folder / stack / chip / "soc_descriptor.yaml").write_text(descriptor)


def _metalium_root(root: Path, prefix: Path, *, sfpi: Path) -> None:
    """TT_METAL_HOME for 0.59."""
    data, python_package = prefix / METALIUM_DATA, prefix / "lib/python3.10/site-packages/ttnn"
    _link(root / "runtime/hw", data / "runtime/hw")
    _link(root / "ttnn", python_package)
    fuller = ("api", "hw", "include")  # the package has two copies of these, and the other lacks headers such as gelu.h
    for name in {*fuller, *(part.name for part in (data / "tt_metal").iterdir())} - {"core_descriptors"}:
        _link(root / "tt_metal" / name, (python_package if name in fuller else data) / "tt_metal" / name)
    # On a simulator, 0.59 opens two core descriptors that the package does not ship. Wormhole's gives programs all
    # 8x10 workers, which holds every board's grid; galaxy's own 72 is not a number of L1 banks that 0.59 takes.
    descriptors = shutil.copytree(data / "tt_metal/core_descriptors", root / "tt_metal/core_descriptors")
    wormhole = (descriptors / "wormhole_b0_80_arch.yaml").read_text().replace("end: [7, 7]", "end: [7, 9]")
    wormhole = re.sub(r"( dispatch_cores:\s*)\[\[.*\]\]", r"\1[]", wormhole)
    (descriptors / "wormhole_b0_versim_1x1_arch.yaml").write_text(wormhole)
    shutil.copy(descriptors / "blackhole_140_arch.yaml", descriptors / "blackhole_simulation_1x2_arch.yaml")
    _link(root / "runtime/sfpi/include", sfpi / "include")
    _shim("caching_compiler.sh", root / "runtime/sfpi/compiler/bin/riscv32-tt-elf-g++")
    _link(root / "runtime/sfpi/compiler/bin/uncached-g++", sfpi / "compiler/bin/riscv32-tt-elf-g++")


def _ttnn_root(root: Path, wheel: Path, *, sfpi: Path) -> None:
    """TT_METAL_RUNTIME_ROOT in which 0.81.1 compiles with 0.59's compiler, the only one that a registry has."""
    for part in ("tt_metal", "runtime/hw/toolchain"):
        _link(root / part, wheel / part)
    overlay_operations(root / "ttnn", wheel / "ttnn")
    _link(root / "runtime/sfpi/include", sfpi / "include")
    tools = root / "runtime/sfpi/compiler/bin"
    _shim("caching_compiler.sh", tools / "riscv-tt-elf-g++")
    _shim("older_compiler.sh", tools / "uncached-g++")
    _link(tools / "older-g++", sfpi / "compiler/bin/riscv32-tt-elf-g++")
    for chip in ChipName:
        objects = shutil.copytree(wheel / "runtime/hw/lib" / chip, root / "runtime/hw/lib" / chip)
        _rebuild_support_objects(objects, chip, wheel / "tt_metal/hw", compiler=tools / "uncached-g++")


def _rebuild_support_objects(objects: Path, chip: ChipName, sources: Path, *, compiler: Path) -> None:
    """Three of the wheel's objects hold GCC 15's link-time bytecode, which GCC 12 cannot read."""
    internal = sources / "inc/internal"
    own = internal / "tt-1xx" / chip
    includes = [sources / "inc", internal, own.parent, own, own / "noc", next(own.rglob("tensix_types.h")).parent]
    flags = [f"-mcpu={CPU_OF_CHIP[chip]}", "-std=c++17", "-Os", "-flto", "-fno-exceptions", "-DTENSIX_FIRMWARE"]
    flags += ["-fno-tree-loop-distribute-patterns", *(f"-I{include}" for include in includes)]
    with workspace() as space:
        for name in (
            "toolchain/substitutes.cpp",
            f"firmware/src/tt-1xx/{chip}/noc.c",
            "firmware/src/tt-1xx/tdma_xmov.c",
        ):
            target = objects / f"{Path(name).stem}.o"
            finished = space.run([compiler, *flags, "-c", sources / name, "-o", target], timeout_s=300)
            if not finished.succeeded:
                raise InputError(
                    "the toolchain's kernel compiler does not work; remove the folder that `autotune toolchain "
                    f"status` names, and install it again. The compiler said:\n{finished.last_lines()}"
                )


def _soc_descriptors(chip: ChipName, metalium: Path, site_packages: Path) -> dict[str, str]:
    """The chip's descriptor for each stack.

    wolfpine backs one port of each Blackhole DRAM channel, so the vendor's gives wrong numbers there.
    """
    wolfpine = (site_packages / "framework/sim" / chip / "soc_descriptor.yaml").read_text()
    if chip is ChipName.WORMHOLE:
        older = (metalium / METALIUM_DATA / "tt_metal/soc_descriptors/wormhole_b0_80_arch.yaml").read_text()
    else:
        older = re.sub(r"(_endpoint: *)\[(\d+), *\d+\]", r"\1\2", wolfpine)  # 0.59 has one endpoint for both NoCs
    return {"metalium": older, "ttnn": wolfpine}


def _link(link: Path, target: Path) -> None:
    link.parent.mkdir(parents=True, exist_ok=True)
    link.symlink_to(target)


def _shim(name: str, place: Path) -> None:
    place.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(SOURCES / "shims" / name, place)
    place.chmod(0o755)
