"""Configs side by side."""

from collections.abc import Iterator, Sequence

import polars as pl

from autotune.search.knobs import knob_effects
from autotune.support.units import duration, size
from autotune.support.wording import RANGE_LEGEND, WEAK_LEGEND
from autotune.views.blocks import Block, Items, ShownColumn, Table, Text, table_of
from autotune.views.configs import (
    KNOBS,
    blocking,
    differences,
    differing,
    drawbacks,
    knob,
    second_op,
    second_op_name,
    whole_ns,
)
from autotune.views.figures import Record, interval, maybe_duration, maybe_error, predicted, ratio
from autotune.views.layers import BASELINE_ROLES
from autotune.views.plans import numerics_changes
from autotune.views.risks import risk_block

SAME = "="
_IN_TABLE = ("best", *BASELINE_ROLES, "runner_up", "worth_measuring")


def answer_blocks(configs: Sequence[Record]) -> Iterator[Block]:
    """What the winner needs, and what it gains over each config that runs now."""
    winner, *others = configs
    if changes := numerics_changes(winner):
        error = f"Its predicted error is {maybe_error(winner['predicted_error'])}." if winner["predicted_error"] else ""
        yield Text("warning", f"{', '.join(changes)}. {error}".strip(), "The winner needs other numerics:")
    for other in others:
        if other["role"] in BASELINE_ROLES:
            times = f"{duration(whole_ns(winner))} against {duration(whole_ns(other))} for {other['config']}"
            gain = f"The winner is predicted at {times}: {ratio(other['time_ratio'])}."
            changed = differences(other, winner, with_second_op=True)
            yield Text("plain", f"{gain} It changes {changed or 'nothing'}.")


def config_blocks(configs: Sequence[Record]) -> list[Block]:
    """A table of the configs that matter most, then how each differs from the first, and why."""
    first, *others = configs
    legend = f"Times are predicted unless called measured. {SAME} means the same as {first['config']}."
    legend += f" {RANGE_LEGEND} {WEAK_LEGEND}" if any(each["extrapolated"] for each in configs) else f" {RANGE_LEGEND}"
    blocks: list[Block] = [_table([each for each in configs if each["role"] in _IN_TABLE]), Text("aside", legend)]
    if others:
        blocks += [
            Text("heading", f"What differs from {first['config']}, and why"),
            Items([_explained(first, config) for config in others]),
        ]
    for config in configs:
        faults = {"Illegal": config["reason"], "Hazard": config["hazard"]}
        blocks += [Text("bad", f"{config['config']}: {text}.", kind) for kind, text in faults.items() if text]
    return blocks + [risk_block(finding) for finding in first["findings"]]


def knob_blocks(trials: pl.DataFrame, configs: Sequence[Record]) -> list[Block]:
    """How much each knob moves the time of one workload. Attention's runners-up have chunks that no trial has."""
    shown = [
        {name: config[name] for name in trials.columns if name in config}
        for config in configs
        if config["role"] in ("runner_up", "default") and not (config["reason"] or config["hazard"])
    ]
    found = pl.concat([trials, pl.DataFrame(shown)], how="diagonal_relaxed") if shown else trials
    rows = [
        {
            "knob": effect.name,
            "best value": str(effect.values[0].value),
            "next best": str(effect.values[1].value),
            "which takes": ratio(effect.next_ratio),
            "worst": str(effect.values[-1].value),
            "that takes": ratio(effect.worst_ratio),
            "values tried": str(len(effect.values)),
        }
        for effect in knob_effects(found)
    ]
    if not rows:
        return []
    return [
        Text("heading", "Which knobs matter"),
        table_of(rows, spare=["values tried"]),
        Text(
            "aside",
            "A ratio is the best time found with that value, over the best of all. Untried plans may differ.",
        ),
    ]


def _explained(first: Record, config: Record) -> tuple[str, ...]:
    time = predicted(whole_ns(config), config["extrapolated"])
    lines = [
        f"Predicted {time}, {ratio(1 / config['time_ratio'])} as fast.",
        f"Differs: {config['differs'] or 'nothing'}.",
        f"Why: {config['why']}.",
    ]
    if config["time_ratio"] < 1 and config["role"] != "best":
        lines.append(f"It lost because {drawbacks(first, config)}.")
    return config["config"], *lines


def _table(configs: Sequence[Record]) -> Table:
    parts = [_knob_rows(configs), _figure_rows(configs), _term_rows(configs)]
    rows = [(name, *cells) for part in parts for name, cells in part.items()]
    names, *cells = zip(*rows, strict=True)
    shown = [ShownColumn(config["config"], column) for config, column in zip(configs, cells, strict=True)]
    return Table(
        [ShownColumn("", names, is_figure=False), *shown], breaks=[len(parts[0]), len(parts[0]) + len(parts[1])]
    )


def _knob_rows(configs: Sequence[Record]) -> dict[str, list[str]]:
    first, *others = configs
    shown = {*blocking(first), *(name for other in others for name in differing(first, other))}
    values = {name: [knob(config, name) for config in configs] for name in KNOBS if name in shown}
    if len(set(map(second_op, configs))) > 1:
        values[second_op_name(first)] = list(map(second_op, configs))
    return {name: [head, *(SAME if cell == head else cell for cell in rest)] for name, (head, *rest) in values.items()}


def _figure_rows(configs: Sequence[Record]) -> dict[str, list[str]]:
    figures = [
        {
            "predicted": predicted(config["predicted_ns"], config["extrapolated"]),
            "range": interval(config["predicted_low_ns"], config["predicted_high_ns"]),
            "moves": maybe_duration(config["move_ns"] or None),
            "speed": ratio(1 / config["time_ratio"]),
            "evidence": config["evidence"] or "",
            "error": maybe_error(config["predicted_error"]),
            "measured": maybe_duration(config["measured_ns"] or config["timed_ns"]),
            "utilisation": f"{config['utilisation']:.0%}",
            "cores": str(config["cores"]),
            "L1 buffers": size(config["buffer_bytes"]),
            "bottleneck": config["bottleneck"],
        }
        for config in configs
    ]
    return {name: [each[name] for each in figures] for name in figures[0] if any(each[name] for each in figures)}


def _term_rows(configs: Sequence[Record]) -> dict[str, list[str]]:
    cycles = [{term["name"]: round(term["cycles"]) for term in config["terms"]} for config in configs]
    names = dict.fromkeys(name for terms in cycles for name in terms if terms[name])
    totals = {"predicted cycles": [f"{sum(terms.values()):,}" for terms in cycles]}
    return totals | {f"  {name}": [f"{terms.get(name, 0):,}" for terms in cycles] for name in names}
