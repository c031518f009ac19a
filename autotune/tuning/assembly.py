"""Writing what was decided as a sweep's tables and its tuned module, a few searches in memory at a time."""

import io
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import polars as pl

from autotune.model.picks import Pick, PickRole
from autotune.model.tuned import Tuned
from autotune.results.decisions import DECISIONS_FILE, packed_decisions
from autotune.results.layer_table import CHANGES_FILE, LAYERS_FILE
from autotune.results.op_table import OPS_FILE
from autotune.results.parts import Part, finished_part
from autotune.results.result_tables import (
    BEST_FILE,
    CANDIDATES_FILE,
    TRIALS_FILE,
    Stamp,
    candidate_rows,
    trials_frame,
    winners_frame,
)
from autotune.results.run_folder import keep_earlier
from autotune.results.sweep_folder import LOOKUP_FILE
from autotune.support.files import naming, replacing, scratch_folder
from autotune.tables.files import write_table
from autotune.tables.frames import frame_of
from autotune.tuning.changes import changes_table
from autotune.tuning.entries import module_text
from autotune.tuning.layers import best_table, layers_table
from autotune.tuning.ops import Pricing, ops_table
from cost_models.problem.releases import NEWEST

WORKLOADS_AT_ONCE = 50
_ADVICE = {  # by the role of a plan that is notably faster than the winner
    PickRole.ON_NEWEST: f"on ttnn {NEWEST} alone: if you can use that, give --ttnn-version {NEWEST}",
    PickRole.WITH_DI_DT: "on more cores, on which some Wormhole cards hang: if yours does not, add --allow di_dt",
    PickRole.PAST_BOUND: "with a larger numerical error: --max-error loosens the bound",
    PickRole.WORTH_MEASURING: "with a plan that few timings back: `autotune measure` can settle that",
}


def assemble(tuned: Tuned, folder: Path, stamp: Stamp, notify: Callable[[str], None], pricing: Pricing) -> list[str]:
    """Write every file beside the old one first, so that a full disk leaves the earlier tables whole. Returns notes."""
    shown = {at: each.shown for at, each in enumerate(tuned.decisions) if each.shown and not each.error}
    gains: dict[PickRole, list[float]] = defaultdict(list)
    proven: dict[int, bool | None] = {}
    with ExitStack() as stack:
        names = (
            LOOKUP_FILE,
            DECISIONS_FILE,
            LAYERS_FILE,
            CHANGES_FILE,
            OPS_FILE,
            CANDIDATES_FILE,
            TRIALS_FILE,
            BEST_FILE,
        )
        paths = {name: stack.enter_context(replacing(folder / name)) for name in reversed(names)}
        stack.enter_context(naming(folder))
        chunks = stack.enter_context(scratch_folder(folder))
        ids = list(shown)
        for start in range(0, len(ids), WORKLOADS_AT_ONCE):
            batch = ids[start : start + WORKLOADS_AT_ONCE]
            parts = {at: finished_part(folder, tuned.decisions[at].calls.job) for at in batch}
            rows = [row for at, part in parts.items() for row in candidate_rows(at, shown[at], part.picks, stamp)]
            proven |= {at: part.proven for at, part in parts.items()}
            trials = {at: part.trials for at, part in parts.items()}
            write_table(frame_of(rows), chunks / f"{start:06}.{CANDIDATES_FILE}")
            write_table(trials_frame(trials, stamp), chunks / f"{start:06}.{TRIALS_FILE}")
            for role, gain in _missed_gains(parts, shown):
                gains[role].append(gain)
        layers = layers_table(tuned, stamp)
        write_table(layers, paths[LAYERS_FILE])
        write_table(best_table(winners_frame(shown, proven, stamp) if shown else None, layers), paths[BEST_FILE])
        write_table(changes_table(tuned), paths[CHANGES_FILE])
        write_table(ops_table(tuned, layers, pricing), paths[OPS_FILE])
        for name in (CANDIDATES_FILE, TRIALS_FILE):
            empty = layers.select("workload_id", *stamp).clear()
            _concatenate(sorted(chunks.glob(f"*.{name}")), paths[name], empty=empty)
        paths[DECISIONS_FILE].write_bytes(packed_decisions(tuned.decisions))
        module = module_text(tuned.decisions, stamp).encode()
        paths[LOOKUP_FILE].write_bytes(module)
        if (old := folder / LOOKUP_FILE).is_file() and old.read_bytes() != module:
            notify(f"The earlier {LOOKUP_FILE} differs, and is kept in {keep_earlier(folder, [LOOKUP_FILE])}.")
    return [
        f"{len(each):,} of the picks could be up to {max(each):.2f}x faster {_ADVICE[role]}."
        for role, each in gains.items()
    ]


def _missed_gains(parts: Mapping[int, Part], shown: Mapping[int, Pick]) -> Iterator[tuple[PickRole, float]]:
    """What each plan that was ruled out would gain over the one that runs."""
    for at, part in parts.items():
        for pick in part.picks:
            if pick.total_ns < shown[at].total_ns:
                yield from ((role, shown[at].total_ns / pick.total_ns) for role in _ADVICE if role in pick.roles)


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
    scans = [pl.scan_parquet(chunk, glob=False) for chunk in chunks]
    table = pl.concat(scans, how="diagonal_relaxed") if scans else empty.lazy()
    with _File(path, "w") as file:
        try:
            table.sink_parquet(file, row_group_size=20_000)
        except (pl.exceptions.PolarsError, OSError) as error:
            raise file.error or error from None
