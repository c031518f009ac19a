"""The flags that choose a part of a profile, under tt-perf-report's names."""

import click

from autotune.cli.options import gathered
from autotune.readers.profiler.window import Window

window_options = gathered(
    [
        click.option("--start-signpost", metavar="NAME", help="Of a profile, count the ops after this (its last one)."),
        click.option("--end-signpost", metavar="NAME", help="Of a profile, count the ops before this."),
        click.option("--ignore-signposts", is_flag=True, help="Count all of a profile."),
    ],
    "window",
    lambda flags: Window(**flags),
)
