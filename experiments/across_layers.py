"""Writes the figures of docs/layouts.md: `python -m experiments.across_layers [gains] [script] [table]`.

`gains` and `script` need the toolchain. Times are processor seconds of whole commands, with all that they start.
"""

import resource
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import polars as pl

import autotune
from autotune.support.units import duration
from experiments import pages

EXAMPLES = Path(__file__).resolve().parent / "examples"
SCRIPT_BOARDS = {"llama_decoder.py": "p150", "vit_encoder.py": "p150", "tensor_parallel_mlp.py": "n300"}
FREED = autotune.SearchSettings(explore="placement")
LAYERS = (7, 67)  # of the decoder, which makes 15 calls for each
BLOCKS = (167, 1667)  # of the table, which has 6 rows for each

Lines = Iterator[tuple[object, ...]]  # of a table, the titles first


def gains(folder: Path) -> Lines:
    yield "Model", "Board", "Now", "Layouts as given", "Each alone", "Together", "Its range", "Moves in it"
    for name, board in SCRIPT_BOARDS.items():
        capture = autotune.capture(EXAMPLES / "scripts" / name, board=board, out=folder / f"{name}.json")
        yield from gains_of(f"`{name}`", capture.path, folder / name)
    llama = {"board": "p150", "defaults": {"b_dtype": "bfp8", "ttnn_version": "0.81.1"}}
    yield from gains_of("Llama-3.1-8B", EXAMPLES / "llama-3.1-8b", folder / "both", **llama)
    decode = autotune.Deployment(phases=("decode",))
    yield from gains_of("Llama-3.1-8B, only", EXAMPLES / "llama-3.1-8b", folder / "decode", deployment=decode, **llama)


def gains_of(label: str, source: Path, folder: Path, **options: object) -> Lines:
    as_given = autotune.sweep(source, out=folder / "as_given", replay=False, **options)
    freed = autotune.sweep(source, out=folder / "freed", search=FREED, **options)
    if freed.replay and (freed.replay.status, freed.replay.misses) != ("passed", 0):
        raise SystemExit(f"{label}: {freed.replay}")
    for plain, total in zip(as_given.totals["speedup"], freed.totals.to_dicts(), strict=True):
        speedups = (plain, total["baseline_ns"] / total["alone_ns"], total["speedup"])
        yield (
            " ".join(filter(None, (label, total["scenario"]))),
            total["board"],
            duration(total["baseline_ns"]),
            *(f"{each:.2f}x" for each in speedups),
            "{speedup_low:.2f}x to {speedup_high:.2f}x".format(**total),
            f"{total['move_ns'] / total['predicted_ns']:.1%}",
        )


def script(folder: Path) -> Lines:
    yield "Calls", "Capture", "Sweep and replay", "Both"
    for layers in LAYERS:
        file, out = folder / f"{layers}.json", folder / str(layers)
        model = (EXAMPLES / "scripts/llama_decoder.py", "--", "--dim", 512, "--layers", layers)
        capture_s = seconds_of("capture", "--board", "p150", "--out", file, *model)
        sweep_s = seconds_of("sweep", file, "--explore", "placement", "--out", out)
        replay = autotune.read_sweep(out).replay
        if replay.status != "passed":
            raise SystemExit(f"{layers} layers: {replay}")
        yield f"{replay.hits:,}", *(f"{each:.0f} s" for each in (capture_s, sweep_s, capture_s + sweep_s))


def table(folder: Path) -> Lines:
    """Every row has a name of its own, and every weight serves two phases."""
    yield "Rows", "Sweep"
    for blocks in BLOCKS:
        widths = [(1024, 4096), (4096, 2048), (2048, 1024)] * blocks
        rows = [
            {"name": f"{phase}.{at}", "scenario": phase, "m": m, "k": k, "n": n, "b_dtype": "bfp4"}
            | {"a_tensor": f"x{at}", "b_tensor": f"w{at}", "out_tensor": f"x{at + 1}"}
            for phase, m in (("prefill", 128), ("decode", 32))
            for at, (k, n) in enumerate(widths)
        ]
        pl.DataFrame(rows).write_csv(file := folder / f"{blocks}.csv")
        sweep_s = seconds_of("sweep", file, "--board", "p150", "--explore", "placement", "--out", file.with_suffix(""))
        yield f"{len(rows):,}", f"{sweep_s:.0f} s"


def seconds_of(*arguments: object) -> float:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run([Path(sys.executable).with_name("autotune"), *map(str, arguments)], check=True, capture_output=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


PARTS = {part.__name__: part for part in (gains, script, table)}


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(list(PARTS)))
def main(names: tuple[str, ...]) -> None:
    for name in names or PARTS:
        with TemporaryDirectory() as folder:
            titles, *rows = PARTS[name](Path(folder))
        pages.rewrite("layouts.md", name, pages.table(titles, rows))


if __name__ == "__main__":
    main()
