"""Configs side by side."""

from collections.abc import Sequence

from autotune.support.units import size
from autotune.support.wording import RANGE_LEGEND, WEAK_LEGEND, error_share
from autotune.tables import columns
from autotune.tables.rows import read_row
from autotune.views.blocks import Block, Items, ShownColumn, Table, Text
from autotune.views.configs import BLOCKING, KNOBS, differing, knob
from autotune.views.figures import Record, interval, maybe_duration, predicted, ratio, shape
from autotune.views.layers import BASELINE_ROLES
from cost_models.columns import cells_of
from cost_models.vocabulary import Activation, Memory

SAME = "="
_IN_TABLE = ("best", *BASELINE_ROLES, "runner_up", "worth_measuring")
_SWITCHES = [column for column in columns.WORKLOAD if column.kind is bool]


def describe(row: Record) -> str:
    """The user's own workload and board, with the options that differ from plain."""
    row = {**row, **cells_of(read_row(row).given)}
    options = [f"{row['a_dtype']} x {row['b_dtype']} -> {row['out_dtype']}", row["fidelity"]]
    options += [f"{'no ' * each.default}{each.name}" for each in _SWITCHES if row[each.name] != each.default]
    options += [row["activation"]] * (row["activation"] != Activation.NONE)
    places = {"A": row["a_memory"], "B": row["b_memory"], "C": row["out_memory"]}
    options += [f"{tensor} {memory}" for tensor, memory in places.items() if memory != Memory.DRAM_INTERLEAVED]
    return f"MxKxN {shape(row)} on {row['board']} ({row['device_grid']}): {', '.join(options)}"


def config_blocks(configs: Sequence[Record]) -> list[Block]:
    """A table of the configs that matter most, then how each differs from the first, and why."""
    first, *others = configs
    legend = f"Times are predicted unless called measured. {SAME} means the same as {first['config']}."
    legend += f" {RANGE_LEGEND}" + f" {WEAK_LEGEND}" * any(config["extrapolated"] for config in configs)
    blocks: list[Block] = [_table([each for each in configs if each["role"] in _IN_TABLE]), Text("aside", legend)]
    if others:
        blocks += [
            Text("heading", f"What differs from {first['config']}, and why"),
            Items([_explained(config) for config in others]),
        ]
    for config in configs:
        blocks += [
            Text("note", f"{config['config']}: {problem}", "Note") for problem in _problems(config, config is first)
        ]
    return blocks


def _explained(config: Record) -> tuple[str, ...]:
    time = predicted(config["predicted_ns"], config["extrapolated"])
    speed = f"Predicted {time}, {ratio(1 / config['time_ratio'])} as fast."
    return config["config"], speed, f"Differs: {config['differs'] or 'nothing'}.", f"Why: {config['why']}."


def _problems(config: Record, with_warnings: bool) -> list[str]:
    problems = {"illegal": config["reason"], "hazard": config["hazard"]}
    problems["warning"] = with_warnings and config["warning"]
    return [f"{kind} {text}." for kind, text in problems.items() if text]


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
    shown = {*BLOCKING, *(name for other in others for name in differing(first, other))}
    values = {name: [knob(config, name) for config in configs] for name in KNOBS if name in shown}
    return {name: [head, *(SAME if cell == head else cell for cell in rest)] for name, (head, *rest) in values.items()}


def _figure_rows(configs: Sequence[Record]) -> dict[str, list[str]]:
    figures = [
        {
            "predicted": predicted(config["predicted_ns"], config["extrapolated"]),
            "range": interval(config["predicted_low_ns"], config["predicted_high_ns"]),
            "moves": maybe_duration(config["move_ns"] or None),
            "speed": ratio(1 / config["time_ratio"]),
            "evidence": config["evidence"] or "",
            "error": error_share(config["predicted_error"]) if config["predicted_error"] else "",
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
