"""Tune seeded workloads with no release named, and run each winner's snippet on the mock devices of real ttnns.

usage: python -m experiments.winners_on_ttnn FOLDER [--workloads 3000] [--budget 10] [--python PYTHON[:WORKLOADS]]...

The snippet runs exactly as printed, from the tensors as declared, with the reserved L1 really held. A workload that has
no winner goes to the newest ttnn with and without a config. If ttnn runs it, a limit in the docs must say why.
The toolchain's ttnn always takes part. FOLDER keeps all that is done, so the same command resumes; use a new one
after a change to the code. The exit code is 0 only if ttnn refuses no winner and every limit is a known one.
"""

import argparse
import sys
from collections import Counter
from pathlib import Path

from autotune.devices.toolchain.locations import find_toolchain
from autotune.devices.toolchain.mock.environment import find_ttnn
from harness.winners import answers, append, report, stored, tuned


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--workloads", type=int, default=3000)
    parser.add_argument("--first", type=int, default=0, help="the first seed, to share the work between processes")
    parser.add_argument("--budget", type=int, default=10, help="trials of each search")
    parser.add_argument("--python", action="append", default=[], metavar="PYTHON[:WORKLOADS]")
    options = parser.parse_args()
    toolchain = find_toolchain() or sys.exit("run `autotune toolchain install` first")
    options.folder.mkdir(parents=True, exist_ok=True)
    winners = options.folder / "winners.jsonl"
    seeds = range(options.first, options.workloads)
    for seed in sorted(set(seeds) - {entry["seed"] for entry in stored(winners).values()}):
        append(winners, tuned(seed, options.budget))
    entries = [entry for entry in stored(winners).values() if entry["seed"] in seeds]
    print("Winners:", dict(Counter(entry["family"] for entry in entries if "family" in entry).most_common()))
    failures = 0
    for named in (str(toolchain.ttnn_python), *options.python):
        python, _, count = named.partition(":")
        version = find_ttnn(Path(python)).version
        some = [entry for entry in entries if entry["seed"] < int(count or options.workloads)]
        some = [entry for entry in some if "family" in entry or python == str(toolchain.ttnn_python)]
        failures += report(version, some, answers(python, some, options.folder / f"ttnn-{version}.jsonl"))
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
