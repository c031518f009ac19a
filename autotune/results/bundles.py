"""A bundle as it is in its folder, which its owner may have edited."""

import shutil
from pathlib import Path

from autotune.results.run_folder import BUNDLE_FOLDER, RESULT_FILE
from autotune.support.files import read_text
from codegen.bundle import program_hash
from codegen.printing.spatial_json import read_spatial
from cost_models.errors import InputError
from cost_models.plans.plan import Plan
from cost_models.problem.hardware import Board
from cost_models.problem.workload import Workload

MAX_SOURCE_BYTES = 16 * 2**20


def find_bundle(path: Path) -> Path:
    """The bundle at `path`, or in the result folder there."""
    for folder in (path, path / BUNDLE_FOLDER):
        if (folder / "host.cpp").is_file():
            return folder
    if (path / RESULT_FILE).is_file():
        raise InputError(f"the result in {path} has no bundle; no_artifact_reason in its {RESULT_FILE} says why")
    raise InputError(f"{path} is not a bundle, a folder with host.cpp in it; `autotune run` and `emit` write one")


def bundle_hash(folder: Path) -> str:
    sources = [folder / "host.cpp", *filter(Path.is_file, folder.glob("kernels/*"))]
    return program_hash(
        {path.relative_to(folder).as_posix(): read_text(path, max_bytes=MAX_SOURCE_BYTES) for path in sources}
    )


def bundle_plan(folder: Path) -> tuple[Workload, Board, Plan]:
    """What the bundle was generated for."""
    return read_spatial(read_text(folder / "spatial.json", max_bytes=MAX_SOURCE_BYTES))


def copy_bundle(folder: Path, target: Path) -> None:
    """The vendor's kernel build puts paths into shell commands unquoted, so it is given a copy with a plain path."""

    def not_sources(parent: str, names: list[str]) -> list[str]:
        paths = (Path(parent, name) for name in names)
        return [path.name for path in paths if path.name[0] == "." or not _holds_sources(path, target)]

    shutil.copytree(folder, target, ignore=not_sources)


def _holds_sources(path: Path, target: Path) -> bool:
    if path.is_dir():
        built = any((path / sign).exists() for sign in ("CMakeCache.txt", "pyvenv.cfg"))
        return not built and not target.resolve().is_relative_to(path.resolve())
    return path.is_file() and path.stat().st_size <= MAX_SOURCE_BYTES
