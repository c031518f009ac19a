"""What `sweep` shows: the gain, what to change for it, and what to run next."""

import shlex
from collections.abc import Iterator

import polars as pl

from autotune.results.folders import open_folders
from autotune.results.sweeps import Sweep
from autotune.support.wording import counted
from autotune.views.blocks import Block, Items, Text, and_more, noted
from autotune.views.changes import change_blocks
from autotune.views.figures import some
from autotune.views.headline import headlines, waste_blocks
from autotune.views.model_view import profile_blocks
from autotune.views.risks import release_scope, risk_blocks
from autotune.views.sources import Sources
from cost_models.problem.releases import Release

CHANGES_SHOWN = 6
TOTALS_SHOWN = 12
PROBLEMS_SHOWN = 20


def sweep_screen(sweep: Sweep) -> Iterator[Block]:
    sources = Sources(open_folders([sweep.folder]))
    yield Text("heading", _title(sweep, sources))
    yield from headlines(sources, top=TOTALS_SHOWN)
    yield from change_blocks(sources.changes, sources.layers, top=CHANGES_SHOWN)
    if remarks := list(_remarks(sweep, sources)):
        yield from (Text("heading", "What else to know"), *remarks)
    yield Text("heading", "Next")
    yield Items(list(_next_steps(sweep, sources)))


def _title(sweep: Sweep, sources: Sources) -> str:
    title = f"{sweep.source}: {counted(sweep.best.height, 'workload')} tuned"
    if sweep.best.is_empty():
        return title
    boards = dict.fromkeys(f"{board} ({grid})" for board, grid in sweep.best[["board", "device_grid"]].iter_rows())
    releases = [each and Release.parse(each, "ttnn_version") for each in dict.fromkeys(sweep.best["ttnn_version"])]
    findings = sources.layers["findings"].explode().drop_nulls().to_list()
    scopes = [release_scope(release, findings) for release in releases]
    return f"{title} on {', '.join(boards)}, for {' or '.join(scopes)}"


def _remarks(sweep: Sweep, sources: Sources) -> Iterator[Block]:
    if replay := sweep.replay:
        verdict = f"Replay on the mock device {replay.status}: {replay.hits:,} hits, {replay.misses:,} misses."
        if replay.status != "not run":
            yield Text("good" if replay.status == "passed" else "bad", verdict)
        yield from noted([replay.note] if replay.note else [])
    if searched := sweep.best["proven"].count() if "proven" in sweep.best.columns else 0:
        proven = sweep.best["proven"].sum()
        more = " A larger --budget may find more in the others." if proven < searched else ""
        yield Text("plain", f"Searches that proved their best under the model: {proven:,} of {searched:,}.{more}")
    yield from risk_blocks(sources.layers)
    yield from waste_blocks(sources.ops)
    yield from profile_blocks(sources.folders[0])
    yield from noted([*sweep.notes, *_assumptions(sweep.layers)])
    yield from _listed("Given a config that is illegal or a hazard", sweep.layers, "baseline_problem")
    yield from _listed("Given a slower plan, since the best failed in the replay", sweep.layers, "fallback")
    yield from _listed("Not used", sweep.skipped, "error")
    yield from _listed("Failed", sweep.failed, "error")


def _assumptions(layers: pl.DataFrame) -> Iterator[str]:
    """What had to be assumed of a profile."""
    if guessed := (layers["baseline"] == "guessed").sum():
        yield f"The input does not record the config of {guessed:,} of the layers: ttnn's own choice is our guess."
    if (doubted := layers.drop_nulls("doubt")).height:
        names = doubted.select(pl.coalesce("name", "place")).to_series().to_list()
        yield f"The baseline is in doubt for {some(names)}. Of the first, {doubted['doubt'][0]}."
    if "inferred" in layers.columns and (inferred := layers["inferred"].count()):
        yield f"The profile does not record how A was sharded for {inferred:,} of the layers: that is inferred."
    if "separate_activation" in layers.columns and layers["separate_activation"].count():
        yield "Where a call's activation ran as an op of its own, the tuned call includes it."


def _listed(title: str, layers: pl.DataFrame, reason: str) -> Iterator[Block]:
    """The layers that have a `reason`. Calls from one place stand once."""
    rows = layers.select("place", "name", reason).drop_nulls(reason).unique(maintain_order=True)
    if rows.height:
        yield Text("warning", f"{title} ({rows.height:,}):")
    for place, name, why in rows.head(PROBLEMS_SHOWN).iter_rows():
        yield Text("plain", f"  {place} ({name}): {why}" if name not in (None, place) else f"  {place}: {why}")
    yield from and_more(rows.height - PROBLEMS_SHOWN, "layers.parquet has them")


def _next_steps(sweep: Sweep, sources: Sources) -> Iterator[tuple[str, str]]:
    def path(name: str) -> str:
        return shlex.quote(str(sweep.folder / name))

    folder = shlex.quote(str(sweep.folder))
    module = path(sweep.lookup_module.name)
    if sources.changes.height:
        yield "Read the list, with its code", path("changes.md")
    has_patch = (sweep.folder / "changes.patch").exists()
    if has_patch or (sources.changes["status"] != "worth_measuring").any():
        yield "Try it, with no edit", f"python {module} SCRIPT"
        if has_patch:
            yield "Ship it", f"git apply {path('changes.patch')}  # in the folder where you captured the script"
        if has_patch or sweep.replay:  # a script that is patched already needs the new module too
            yield "Put the module beside it", f"cp {module} .  # or wherever the model can import it"
        yield "Keep it true, in CI", f"autotune check {folder} SCRIPT"
    if "worth_measuring" in sources.changes["status"]:
        yield "Settle the rest on a card", f"autotune measure {folder} --python PYTHON_WITH_TTNN"
    yield "See where the time goes", f"autotune report {folder} --out report.html"
