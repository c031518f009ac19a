"""Fits attention's constants, and writes their scores and those of sparse_matmul into the manual.

usage: python -m experiments.attention.fit [FOLDER]     (FOLDER holds the public timings; it takes seconds)
"""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

import click
import numpy as np
import polars as pl

from autotune.api.predict import predict
from cost_models.attention.call import Attention
from cost_models.attention.constants import OF_DECODE, OF_PREFILL, PRIORS, AttentionConstants
from cost_models.attention.decode import DecodeAttention
from cost_models.attention.fitted import FITTED_PATH
from cost_models.cycles.calibration import Backing
from cost_models.fitting.samples import predicted_ns
from cost_models.fitting.solver import DOCUMENTED, Anchor, Array, fit_constants
from cost_models.fitting.validation import evidence_of
from cost_models.vocabulary import ChipName
from experiments.attention.timings import AttentionTiming, read_timings
from experiments.pages import ROOT, rewrite, table

TIE = 0.5  # Wormhole has few timings and runs the same kernels, so Blackhole's speak for it
LEAST_CONFIGS = 4  # of one call, for its first pick to count
percent = "{:.1%}".format


def fit(timings: Sequence[AttentionTiming]) -> Mapping[ChipName, AttentionConstants]:
    """Prefill first, and then decode, which shares the constants of its math."""
    constants = PRIORS
    for op, free in ((Attention.OP, OF_PREFILL), (DecodeAttention.OP, OF_DECODE)):
        if samples := [each for each in timings if op == each.call.OP and not each.is_default]:
            constants = fit_constants(samples, Anchor(constants, pull=DOCUMENTED.pull, tie=TIE, free=free))
    return constants


def held_out_ns(timings: Sequence[AttentionTiming]) -> Array:
    """Each time, as predicted by constants that were fitted without its whole source."""
    fits = {
        source: fit([each for each in timings if each.source != source]) for source in {each.source for each in timings}
    }
    return np.array([predicted_ns([each], fits[each.source])[0] for each in timings])


def first_picks(groups: Sequence[str], measured_ns: Array, predicted: Array) -> list[float]:
    """For each call with enough configs: the best time over that of the config that is predicted to be best."""
    places = defaultdict(list)
    for place, group in enumerate(groups):
        places[group].append(place)
    contests = [each for each in places.values() if len(each) >= LEAST_CONFIGS]
    return [measured_ns[each].min() / measured_ns[each][predicted[each].argmin()] for each in contests]


def score_row(title: str, groups: Sequence[str], measured_ns: Array, predicted: Array) -> list[object]:
    errors, picks = np.abs(predicted / measured_ns - 1), first_picks(groups, measured_ns, predicted)
    ranking = [percent(np.mean(picks)), percent(min(picks))] if picks else ["", ""]
    return [title, len(groups), percent(np.median(errors)), percent(np.quantile(errors, 0.9)), len(picks), *ranking]


def backing_of(timings: Sequence[AttentionTiming]) -> Backing:
    timed = {(trait, each.group) for each in timings for trait in each.traits}
    ends = {name: sorted(int(each.sizes[name]) for each in timings) for name in timings[0].sizes}
    return Backing(
        traits=dict(sorted(Counter(trait for trait, _ in timed).items())),
        sizes={name: (each[0], each[-1]) for name, each in ends.items()},
    )


def sparse_rows(path: Path) -> Iterator[list[object]]:
    """None of these timings is fitted. One source records neither its active experts nor its out blocks."""
    rows = pl.read_csv(path, infer_schema=False)
    is_known = pl.col("active_experts").is_not_null()
    found = predict(rows.with_columns(out_block_w=pl.col("subblock_w")))
    measured_ns, predicted = pl.col("duration_ns"), pl.col("predicted_ns")
    scaled = predicted * (measured_ns / predicted).median().over("group_id")
    for title, part, times in (
        ("`sparse_matmul`", found.filter(is_known), predicted),
        ("`sparse_matmul`, ratios only", found.filter(~is_known), scaled),
    ):
        yield score_row(title, part["group_id"].to_list(), *part.select(measured_ns, times).to_numpy().T)


@click.command(help=__doc__)
@click.argument("folder", type=Path, default=ROOT.parent / "shared/silicon")
def main(folder: Path) -> None:
    timings = read_timings(folder / "attention.csv")
    times_ns, measured_ns = held_out_ns(timings), np.array([each.duration_ns for each in timings])
    evidence, backing, rows = {}, {}, []
    for op, title in ((Attention.OP, "Prefill attention"), (DecodeAttention.OP, "Decode attention")):
        places = [place for place, each in enumerate(timings) if op == each.call.OP]
        own = [timings[place] for place in places]
        evidence[op], backing[op] = asdict(evidence_of(own, times_ns[places])), asdict(backing_of(own))
        rows.append(score_row(title, [each.group for each in own], measured_ns[places], times_ns[places]))
    rows[-1][-3:] = "", "", ""  # decode is not tuned, so its ranking is of no use
    constants = {str(chip): asdict(each) for chip, each in fit(timings).items()}
    stored = {"constants": constants, "evidence": evidence, "backing": backing}
    FITTED_PATH.write_text(json.dumps(stored, indent=2) + "\n", encoding="utf-8")
    titles = ["Op", "Timings", "Median error", "90th percentile", "Sweeps", "First pick, mean", "Worst"]
    rewrite("accuracy.md", "attention", table(titles, [*rows, *sparse_rows(folder / "sparse.csv")]))


if __name__ == "__main__":
    main()
