"""The predicted gains on published models that their authors tuned by hand. Exits with 1 if a replay does not pass."""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path
from typing import NamedTuple

import autotune
from autotune.devices.toolchain.locations import find_toolchain
from autotune.support.units import duration
from experiments.pages import rewrite, table

DRIVERS = Path(__file__).resolve().parent
# Without their dependencies, which would bring a CUDA build of torch. The toolchain has torch and ttnn's own.
PACKAGES = {
    "models": ("--no-deps", "tt-symbiote==0.1.6", "tt-bio==0.45.1"),
    "older_ttnn": ("--no-deps", "ttnn==0.68.0"),
    "libraries": ("transformers==5.9.0", "einops", "scipy<1.14", "numpy<2"),
}
TITLES = ("Model", "Calls", "Changed", "Their speed-up", "90% range", "With no edit", "All ops", "Overall")


class RealModel(NamedTuple):
    """A driver, and the folders of packages that it imports."""

    title: str
    command: tuple[str, ...]
    packages: tuple[str, ...]


MODELS = {
    "pi05": RealModel("pi0.5 (tt-symbiote 0.1.6), a block of each tower", ("pi05.py",), ("libraries", "models")),
    "esmc": RealModel("ESMC-600M (tt-bio 0.45.1), one block", ("tt_bio_blocks.py", "esmc"), tuple(PACKAGES)),
    "pairformer": RealModel("Pairformer (tt-bio), one layer", ("tt_bio_blocks.py", "pairformer"), tuple(PACKAGES)),
}


def python_with(packages: tuple[str, ...], folder: Path) -> Path:
    """The toolchain's Python with those packages first. They lie outside it, as a checkout that can be patched does."""
    base, environment = find_toolchain().script_python, folder / "+".join(packages)
    for name in packages:
        if not (folder / name).exists():
            subprocess.run([base, "-m", "pip", "install", "-q", "--target", folder / name, *PACKAGES[name]], check=True)
    subprocess.run([base, "-m", "venv", "--without-pip", "--system-site-packages", environment], check=True)
    [site] = environment.glob("lib/python*/site-packages")
    (site / "packages.pth").write_text("".join(f"{folder / name}\n" for name in packages))
    return environment / "bin/python"


def tuned(name: str, folder: Path) -> autotune.Sweep:
    model, file = MODELS[name], folder / f"{name}.json"
    script, *arguments = model.command
    capture = autotune.capture(
        DRIVERS / script, arguments, board="p150", python=python_with(model.packages, folder), out=file
    )
    if capture.problem:
        sys.exit(f"{model.title} {capture.problem}")
    out = tempfile.mkdtemp(dir=folder, prefix=f"{name}-")
    return autotune.sweep(file, search=autotune.SearchSettings(explore="placement"), out=out)


def cells(sweep: autotune.Sweep) -> Iterator[object]:
    totals, layers = sweep.totals.row(0, named=True), sweep.layers.filter(status="tuned")
    yield from (layers.height, layers["changed"].sum(), f"{totals['speedup']:.2f}x")
    yield f"{totals['speedup_low']:.2f} to {totals['speedup_high']:.2f}x"
    yield f"{totals['alone_speedup']:.2f}x"
    has_total = totals["model_before_ns"] is not None
    yield from (duration(totals["model_before_ns"]), f"{totals['model_speedup']:.2f}x") if has_total else ("none", "")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="a folder for the packages, captures and results")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        (work := (options.keep or Path(scratch)).resolve()).mkdir(parents=True, exist_ok=True)
        with chdir(work):  # a patch reaches the files under the folder of its capture
            sweeps = {name: tuned(name, work) for name in MODELS}
        rows = [(MODELS[name].title, *cells(sweep)) for name, sweep in sweeps.items()]
    rewrite("performance.md", "real-models", table(TITLES, rows))
    for name, sweep in sweeps.items():
        print(name, sweep.replay)
    sys.exit(any(sweep.replay.status in ("failed", "not checked") for sweep in sweeps.values()))
