"""Record what each release of ttnn makes of the same seeded calls, for the tests to hold the model to.

usage: python -m experiments.older_releases PYTHON...     (each a Python with another release of ttnn; 30 s for each)

The calls are good plans, their neighbours and calls with no config. The record keeps those on which the releases
differ, and a few of the others.
"""

import argparse
import csv
from pathlib import Path
from random import Random

from autotune.devices.toolchain.mock.environment import find_ttnn
from cost_models.columns import cells_of
from cost_models.problem.hardware import BOARDS
from cost_models.problem.releases import NEWEST, SUPPORTED, Release
from harness.mock_ttnn import RECORD, mock_call, recorded_case, run_calls
from harness.random_cases import COMBINATIONS, good_case, neighbour, unconfigured_case

BOARD_NAMES = ("n150", "p150")
NEIGHBOURS, DEFAULTS = 3, 120
ALIKE_SHARE = 8  # one in this many is kept, of the calls on which all releases agree


def drawn_rows(board_name):
    random, board = Random(f"releases {board_name}"), BOARDS[board_name].with_overrides(ttnn_version=NEWEST)
    for combination in COMBINATIONS:
        good = good_case(random, board, *combination)
        for case in (good, *(neighbour(random, good) for _ in range(NEIGHBOURS))):
            yield {"board": board_name, **cells_of(case.workload), **cells_of(case.plan)}
    for _ in range(DEFAULTS):
        case = unconfigured_case(random, board)
        grid = {"grid_x": case.core_grid.x, "grid_y": case.core_grid.y} if case.core_grid else {}
        yield {"board": board_name, **cells_of(case.workload), "family": "auto", **grid}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pythons", nargs="+", type=Path, metavar="PYTHON")
    pythons = {Release.parse(find_ttnn(python).version, "ttnn"): python for python in parser.parse_args().pythons}
    rows = []
    for name in BOARD_NAMES:
        drawn = list(drawn_rows(name))
        for release in sorted(pythons):
            calls = [mock_call(recorded_case(row, release)) for row in drawn]
            for row, outcome in zip(drawn, run_calls(pythons[release], BOARDS[name], calls), strict=True):
                row[str(release)] = outcome.summary
        answers = [{row[str(release)] for release in pythons} for row in drawn]
        rows += [row for place, row in enumerate(drawn) if len(answers[place]) > 1 or place % ALIKE_SHARE == 0]
    names = [name for name in rows[0] if any(row.get(name) is not None for row in rows)]
    with RECORD.open("w", encoding="utf-8", newline="") as file:
        table = csv.DictWriter(file, names, extrasaction="ignore", lineterminator="\n")
        table.writeheader()
        table.writerows(rows)
    missing = [str(release) for release in SUPPORTED if release not in pythons]
    print(f"{len(rows)} calls in {RECORD}; supported releases left out: {', '.join(missing) or 'none'}")


if __name__ == "__main__":
    main()
