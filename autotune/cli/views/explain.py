"""What `autotune explain` shows."""

from rich.columns import Columns
from rich.console import Console
from rich.table import Column, Table

from autotune.api.explain import Explanation
from autotune.cli.output import plain_table
from autotune.cli.views.plans import heading, print_findings, print_notes, print_plans, print_verbatim
from autotune.support.wording import error_share
from codegen.log_lines import cfg_line
from codegen.ttnn_calls.config import ttnn_snippet
from cost_models.columns import cells_of
from cost_models.evaluation import Evaluation
from cost_models.numerics.formula import error_sources
from cost_models.problem.releases import NEWEST
from cost_models.vocabulary import Family

SPELLED_OUT = "the same plan, but given to ttnn as a config"


def show(console: Console, explanation: Explanation, name: str | None) -> None:
    config, nearest = explanation.config, explanation.nearest
    console.print(heading(config.workload, config.board, name), end="\n\n")
    labelled = {"config": config, "nearest": nearest, "default": explanation.default}
    rows = [(label, each) for label, each in labelled.items() if each]
    print_plans(console, rows, explanation.default, on_samples=explanation.on_samples)
    console.print()
    console.print(_verdict(config), style="bold green" if config.usable else "bold red")
    print_findings(console, "Broken", "red", config.verdict.broken)
    print_findings(console, "Hazard", "red", config.verdict.hazards)
    print_findings(console, "Warning", "yellow", config.verdict.warnings)
    print_notes(console, explanation.notes)
    console.print()
    console.print(Columns([_l1_table(config), _cycle_table(config), _error_table(config)], padding=(1, 6)))
    console.print()
    if nearest:
        _print_nearest(console, config, nearest)
    elif config.usable:
        print_verbatim(console, cfg_line(config.case))


def _verdict(config: Evaluation) -> str:
    judge = "the generator" if config.plan.family is Family.CUSTOM else f"ttnn {config.board.ttnn_version or NEWEST}"
    if not config.legal:
        return f"Illegal: {judge} refuses this config."
    return (
        f"Legal: {judge} accepts this config."
        if config.usable
        else f"Do not run this config, though {judge} accepts it."
    )


def _table(name: str, *figures: str) -> Table:
    columns = (Column(title, justify="right") for title in figures)
    return plain_table(name, *columns)


def _l1_table(config: Evaluation) -> Table:
    table = _table("L1 of one core", "tiles", "bytes")
    for name, (tiles, size) in config.buffers.items():
        table.add_row(name, f"{tiles:,}", f"{size:,}")
    others = {
        "tensors": config.tensor_bytes,
        "moved from": config.case.copy_bytes,
        "scratch": config.flow.scratch_bytes,
    }
    for name, held in others.items():
        if held:
            table.add_row(name, "", f"{held:,}")
    table.add_row("needed", "", f"{config.l1_bytes:,}", style="bold")
    table.add_row("available", "", f"{config.board.l1_free_bytes:,}")
    return table


def _cycle_table(config: Evaluation) -> Table:
    table, total = _table("Predicted cycles", "cycles", "share"), sum(config.estimate.terms.values())
    for name, cycles in config.estimate.terms.items():
        if round(cycles):
            table.add_row(name, f"{cycles:,.0f}", f"{cycles / total:.0%}")
    table.add_row("total", f"{total:,.0f}", "", style="bold")
    return table


def _error_table(config: Evaluation) -> Table:
    table = _table("Predicted error", "alone")
    for source, error in error_sources(config.case).items():
        table.add_row(source, error_share(error))
    table.add_row(f"together (PCC {config.predicted_pcc:.5f})", error_share(config.predicted_error), style="bold")
    return table


def _print_nearest(console: Console, config: Evaluation, nearest: Evaluation) -> None:
    before, after = cells_of(config.plan), cells_of(nearest.plan)
    changes = ", ".join(f"{name} {before[name]} -> {after[name]}" for name in before if before[name] != after[name])
    console.print(f"Nearest legal config: {changes or SPELLED_OUT}", style="bold")
    printed = cfg_line if nearest.plan.family is Family.CUSTOM else ttnn_snippet
    print_verbatim(console, printed(nearest.case))
