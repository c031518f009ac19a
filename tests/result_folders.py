"""Edited copies of result folders, and names that try to be more than text."""

import shutil

import polars as pl

HOSTILE_NAMES = [
    '</script><img src=x onerror="window.ran=1">',
    "=1+1",
    "[bold]x[/nope] \x1b[31m\nsecond line",
    "a|b *c* `d` _e_ [f](g) <b>h</b> www.example.com &lt; \\",
    '../"quoted" */ {{ 7*7 }} 層',
]


def edited(source, target, edit, *, tables="*.parquet"):
    """A copy of a folder, with `edit` applied to its tables."""
    shutil.copytree(source, target, ignore=shutil.ignore_patterns("parts", "bundle"))
    for path in target.glob(tables):
        edit(pl.read_parquet(path)).write_parquet(path)
    return target


def multiplied(source, target, copies):
    """A sweep's folder with each workload `copies` times over, under new names and with other counts."""

    def multiply(table):
        if "workload_id" not in table.columns:
            return table
        table = table.join(pl.DataFrame({"copy": range(copies)}), how="cross", maintain_order="left")
        table = table.with_columns(pl.col("workload_id") * copies + pl.col("copy"))
        if "name" in table.columns:
            table = table.with_columns(name=pl.format("block.{}", "workload_id"), count=pl.col("copy") + 1)
        return table.drop("copy")

    return edited(source, target, multiply)
