"""Measures and rewrites every figure of docs/performance.md: `python -m experiments.benchmark [PART ...]`.

Needs the `experiments` extra, and a quiet machine. `search` takes about ten minutes, and so do the rest.
"""

import click

from experiments import gains, growth, row_ranges, search_knobs, search_quality, speed

# Memory comes first, since a child process inherits its parent's peak.
PARTS = {
    part.__name__: part
    for part in (
        speed.memory,
        speed.whole_process,
        speed.tables,
        growth.by_size,
        growth.by_jobs,
        speed.jobs,
        speed.throughput,
        row_ranges.row_ranges,
        gains.gains,
        gains.logos,
        gains.llama_mlp,
        search_quality.search,
        search_knobs.knobs,
    )
}


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(list(PARTS)))
def main(names: tuple[str, ...]) -> None:
    for name, part in PARTS.items():
        if name in names or not names:
            print(f"\n== {name}")
            part()


if __name__ == "__main__":
    main()
