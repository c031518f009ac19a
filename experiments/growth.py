"""How each command's time grows with its input, and shrinks with `--jobs`. Part of `benchmark.py`."""

import random
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

from experiments.pages import rewrite, table
from experiments.speed import AUTOTUNE, BARE_OPTUNA, REPEATS, measure
from harness.scripts import SCRIPTS

USUAL_LAYERS, USUAL_SHAPES = 4, 20
TOKENS = (32, 64, 128, 197, 256, 384, 512, 577, 1024, 2048)
WIDTHS = (64, 128, 256, 384, 512, 640, 768, 1024, 1152, 1280, 1536, 2048, 2304, 3072, 4096)
PYTHON_CALLS = """
import autotune, cost_models, polars
for m, k, n in polars.read_csv("shapes.csv").rows():
    autotune.run(cost_models.Workload(m=m, k=k, n=n))
"""


def write_shapes(folder: Path, count: int) -> None:
    shapes = random.Random(0).sample(list(product(TOKENS, WIDTHS, WIDTHS)), count)
    (folder / "shapes.csv").write_text("m,k,n\n" + "".join(f"{m},{k},{n}\n" for m, k, n in shapes))


def commands(scale: int) -> Iterator[tuple[str, list[str]]]:
    """In an order in which each finds the files that it needs."""
    arguments = ["--", "--dim", "1024", "--layers", str(USUAL_LAYERS * scale)]
    sweep = [AUTOTUNE, "sweep", "model.json", "--out"]
    capture = [AUTOTUNE, "capture", "model.py", "--board", "p150", "--out", "model.json", *arguments]
    yield f"`capture` of a decoder with {USUAL_LAYERS} layers", capture
    yield "`sweep` of that, with `--no-replay`", [*sweep, "unchecked", "--no-replay"]
    yield "The same with its replay", [*sweep, "tuned"]
    yield "`check`", [AUTOTUNE, "check", "tuned", "model.py", *arguments]
    yield "`report` of that sweep", [AUTOTUNE, "report", "tuned", "--out", "model.html"]
    yield f"`sweep` of {USUAL_SHAPES} shapes", [AUTOTUNE, "sweep", "shapes.csv", "--out", "shapes"]
    yield "`report` of those", [AUTOTUNE, "report", "shapes", "--out", "shapes.html"]
    yield "`autotune.run` from Python, for each of them", [sys.executable, "-c", PYTHON_CALLS]


def measured_at(scale: int) -> dict[str, tuple[float, int]]:
    with TemporaryDirectory() as name:
        folder = Path(name)
        shutil.copy(SCRIPTS / "llama_decoder.py", folder / "model.py")
        write_shapes(folder, USUAL_SHAPES * scale)
        return {title: measure(command, folder) for title, command in commands(scale)}


def by_size() -> None:
    usual, tenfold = measured_at(1), measured_at(10)
    bare_s = statistics.median(measure([sys.executable, "-c", BARE_OPTUNA])[0] for _ in range(REPEATS))
    rows = [
        (title, f"{usual[title][0] / bare_s:.2f}", f"{seconds / bare_s:.2f}", f"{peak_bytes / 2**30:.2f} GiB")
        for title, (seconds, peak_bytes) in tenfold.items()
    ]
    titles = ("Whole process", "Ratio", "At ten times the size", "Peak memory then")
    rewrite("performance.md", "growth", table(titles, rows))


def by_jobs() -> None:
    """By the clock, so this needs two idle cores."""
    seconds = {}
    for jobs in (1, 2):
        with TemporaryDirectory() as folder:
            write_shapes(Path(folder), 10 * USUAL_SHAPES)
            command = [AUTOTUNE, "sweep", "shapes.csv", "--out", "out", "--jobs", str(jobs)]
            started = time.perf_counter()
            subprocess.run(command, cwd=folder, check=True, capture_output=True)
            seconds[jobs] = time.perf_counter() - started
    text = (
        f"A sweep of {10 * USUAL_SHAPES} shapes takes {seconds[1]:.0f} s with one job, and is "
        f"{seconds[1] / seconds[2]:.2f} times as fast with two. The target is 1.7."
    )
    rewrite("performance.md", "sweep jobs", text)
