"""Random scripts captured, tuned and run. Exits with 1 if tuning changes what one sees, or a replay fails."""

import argparse
import sys
import tempfile
from pathlib import Path

import autotune
from harness.scripts import SCRIPTS, on_mock


def check(seed: int, folder: Path, python: str | None) -> bool:
    board = ("n150", "p150", "p100a")[seed % 3]
    file, tuned = folder / f"{seed}.json", folder / str(seed)
    capture = autotune.capture(SCRIPTS / "random_model.py", [str(seed), "16"], board=board, python=python, out=file)
    if capture.calls.is_empty():
        print(f"seed {seed} on {board}: ttnn refuses the script's first call, so there is nothing to tune")
        return bool(capture.unusable)
    sweep = autotune.sweep(file, search=autotune.SearchSettings(explore="placement" if seed % 4 else ()), out=tuned)
    before, after = on_mock(file).splitlines(), on_mock(file, tuned).splitlines()
    changed = [(was, now) for was, now in zip(before, after, strict=False) if was != now]
    print(
        f"seed {seed} on {board}: {capture.calls.height} calls, {sweep.totals['speedup'].item():.2f}x, {sweep.replay}"
    )
    details = [*changed, *sweep.layers["fallback"].drop_nulls().unique(), *(each.reason for each in capture.unusable)]
    for detail in (*details, *(line for line in after if " x " in line)):
        print("   ", str(detail)[:400], flush=True)
    return sweep.replay.status == "passed" and not changed


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs=2, default=(0, 20), metavar=("FIRST", "END"))
    parser.add_argument("--python", help="one with another release of ttnn")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="a folder for the captures and their results")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        passed = [check(seed, options.keep or Path(scratch), options.python) for seed in range(*options.seeds)]
    sys.exit(not all(passed))
