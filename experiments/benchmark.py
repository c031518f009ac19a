"""Every figure of docs/performance.md: `python experiments/benchmark.py [PART ...]`, on a quiet machine.

Needs the `experiments` extra. `search` takes about 20 minutes; the rest take about five.
"""

import click
import gains
import search_quality
import speed

# Memory comes first, since a child process inherits its parent's peak.
PARTS = {
    part.__name__: part
    for part in (speed.memory, speed.whole_process, speed.throughput, gains.gains, gains.logos, search_quality.search)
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
