"""Joining the saved parts into a sweep's tables and its tuned module, a few workloads in memory at a time."""

import io
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import polars as pl

from autotune.graph.weights import Store
from autotune.readers.listing import Listing
from autotune.results.layer_table import LAYERS_FILE
from autotune.results.parts import Part, candidates_of, trials_of, winners_of
from autotune.results.result_tables import BEST_FILE, CANDIDATES_FILE, TRIALS_FILE
from autotune.results.run_folder import keep_earlier
from autotune.results.sweep_folder import LOOKUP_FILE
from autotune.support.files import naming, replacing, scratch_folder
from autotune.tables.files import write_table
from autotune.tuning.jobs import Work
from autotune.tuning.picks import Decision, Results, module_entries
from autotune.tuning.savings import best_table, layer_cells, layers_table
from codegen.ttnn_calls.lookup_module import lookup_module
from cost_models.problem.releases import NEWEST

WORKLOADS_AT_ONCE = 50
_ADVICE = {  # by the role of a plan that is notably faster than the winner
    "on_newest": f"on ttnn {NEWEST} alone: if that is yours, add --ttnn-version {NEWEST}",
    "past_bound": "with a larger numerical error: --max-error loosens the bound",
    "worth_measuring": "with a plan that few timings back: `autotune measure` can settle that",
}

Pick = tuple[int, int | None]  # a job, and which of its options


def assemble(
    listing: Listing,
    results: Results,
    decisions: Mapping[int, Decision],
    stamp: Mapping[str, Any],
    notify: Callable[[str], None],
) -> list[str]:
    """Write every file beside the old one first, so that a full disk leaves the earlier tables whole. Returns notes."""
    folder, work = results.folder, results.work
    picks = {
        row: (use.job, decisions.get(row, Decision()).option)
        for row, use in enumerate(work.uses)
        if use.job is not None
    }
    ids, copies = _workload_ids(picks.values(), len(work.jobs)), _weight_copies(work)
    with ExitStack() as stack:
        names = (LOOKUP_FILE, LAYERS_FILE, CANDIDATES_FILE, TRIALS_FILE, BEST_FILE)
        paths = {name: stack.enter_context(replacing(folder / name)) for name in reversed(names)}
        stack.enter_context(naming(folder))
        chunks = stack.enter_context(scratch_folder(folder))
        winners, ordered = [], sorted(ids, key=ids.__getitem__)
        gains: dict[str, list[float]] = defaultdict(list)
        for start in range(0, len(ordered), WORKLOADS_AT_ONCE):
            if parts := _tuned_parts(results, {ids[pick]: pick for pick in ordered[start : start + WORKLOADS_AT_ONCE]}):
                winners.append(winners_of(parts))
                write_table(candidates_of(parts), chunks / f"{start:06}.{CANDIDATES_FILE}")
                write_table(trials_of(parts), chunks / f"{start:06}.{TRIALS_FILE}")
                _add_gains(gains, parts.values())
        rows = [
            layer_cells(use, decisions.get(row, Decision()), results, weight_copies=copies.get(row, 0))
            | {"workload_id": ids[picks[row]] if row in picks else None}
            for row, use in enumerate(work.uses)
        ]
        layers = layers_table(listing, rows, stamp)
        write_table(layers, paths[LAYERS_FILE])
        write_table(best_table(pl.concat(winners) if winners else None, layers), paths[BEST_FILE])
        for name in (CANDIDATES_FILE, TRIALS_FILE):
            empty = layers.select("workload_id", *stamp).clear()
            _concatenate(sorted(chunks.glob(f"*.{name}")), paths[name], empty=empty)
        module = lookup_module([entry for entry, _ in module_entries(results, decisions)], stamp=stamp).encode()
        paths[LOOKUP_FILE].write_bytes(module)
        if (old := folder / LOOKUP_FILE).is_file() and old.read_bytes() != module:
            notify(f"The earlier {LOOKUP_FILE} differs, and is kept in {keep_earlier(folder, [LOOKUP_FILE])}.")
    return [*_on_generated_picks(results, ordered)] + [
        f"{len(each):,} of the picks could be up to {max(each):.2f}x faster {_ADVICE[role]}."
        for role, each in gains.items()
    ]


def _workload_ids(picks: Iterable[Pick], jobs: int) -> dict[Pick, int]:
    """A job's first pick has the job's number. Any other that its place in a model calls for comes after all those."""
    ids: dict[Pick, int] = {}
    seen: set[int] = set()
    for job, option in dict.fromkeys(picks):
        ids[job, option] = jobs + len(ids) - len(seen) if job in seen else job
        seen.add(job)
    return ids


def _weight_copies(work: Work) -> dict[int, int]:
    """How many weights each row stands for. One that several rows of a scenario use counts at the first of them."""
    if not work.ops:
        return {use.matmul.row: use.matmul.count for use in work.uses if use.matmul and use.b_is_weight}
    firsts = {(op.weight, op.matmul.scenario): op.matmul.row for op in reversed(work.ops) if op.weight and op.matmul}
    copies = Store.of(work.ops, work.links).copies
    return {row: copies[weight] for (weight, _), row in firsts.items()}


def _tuned_parts(results: Results, picks: Mapping[int, Pick]) -> dict[int, Part]:
    """Takes what the layers and the module need of each part too, while it is in memory."""
    parts = {}
    for at, pick in picks.items():
        results.entries(*pick)
        if "error" not in results.figures(*pick):
            parts[at] = results.picked(*pick)
    return parts


def _add_gains(gains: dict[str, list[float]], parts: Iterable[Part]) -> None:
    for part in parts:
        whole_ns = {row["role"]: row["predicted_ns"] + row["move_ns"] for row in part["candidates"]}
        for role in _ADVICE:
            if whole_ns.get(role, whole_ns["best"]) < whole_ns["best"]:
                gains[role].append(whole_ns["best"] / whole_ns[role])


def _on_generated_picks(results: Results, picks: Iterable[Pick]) -> Iterator[str]:
    generated = [pick for pick in picks if results.figures(*pick).get("is_generated")]
    if left_out := sum(not any(entry.program for entry in results.entries(*pick)) for pick in generated):
        yield (
            f"{left_out:,} of the picks are generated kernels that cannot be built, or whose gain over ttnn's best "
            f"plan may be nothing. {LOOKUP_FILE} runs ttnn's plan there, and so saves less than is shown."
        )


class _File(io.FileIO):
    """Remembers why a write failed, which polars does not pass on."""

    error: OSError | None = None

    def write(self, content: Any, /) -> int:
        try:
            return super().write(content)
        except OSError as error:
            self.error = error
            raise


def _concatenate(chunks: Sequence[Path], path: Path, *, empty: pl.DataFrame) -> None:
    table = pl.scan_parquet(list(chunks), glob=False) if chunks else empty.lazy()
    with _File(path, "w") as file:
        try:
            table.sink_parquet(file, row_group_size=20_000)
        except (pl.exceptions.PolarsError, OSError) as error:
            raise file.error or error from None
