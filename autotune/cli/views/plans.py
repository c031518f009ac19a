"""The pieces that `run` and `explain` both show."""

from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from autotune.cli.output import plain_table
from autotune.support.text import printable
from autotune.support.units import duration
from cost_models.evaluation import Evaluation
from cost_models.families.common.rules import Finding
from cost_models.problem.hardware import Board
from cost_models.problem.workload import Workload
from cost_models.vocabulary import Activation, Family, Memory

_WIDE_TERMINAL = 104
_SHORT_MEMORY = dict(zip(Memory, ("DRAM", "L1", "L1h", "L1w", "L1b", "DRAMw"), strict=True))


def heading(workload: Workload, board: Board, name: str | None) -> Text:
    """The workload and the board, with the options that differ from plain."""
    formats = f"{workload.a_dtype} x {workload.b_dtype} -> {workload.out_dtype}"
    switches = ("b_batched", "fp32_acc", "packer_l1_acc", "math_approx", "bias", "transpose_a", "transpose_b")
    options = [formats, str(workload.fidelity), *(switch for switch in switches if getattr(workload, switch))]
    options += [str(workload.activation)] * (workload.activation is not Activation.NONE)
    options += [
        f"{tensor} {memory}" for tensor, memory in memories(workload).items() if memory != Memory.DRAM_INTERLEAVED
    ]
    title = f"{f'{name}: ' if name else ''}{workload.shape} (MxKxN) on {board.name} ({board.grid})"
    return Text.assemble((printable(title), "bold"), f"  {', '.join(options)}")


def memories(workload: Workload) -> dict[str, Memory]:
    return {"A": workload.a_memory, "B": workload.b_memory, "C": workload.out_memory}


def plan_table(rows: Sequence[tuple[str, Evaluation]], default: Evaluation | None, *, width: int) -> Table:
    """Plans side by side, each under a label; the first is stressed. A narrow terminal leaves out the per-core size."""
    wide = width >= _WIDE_TERMINAL
    moved = len({tuple(memories(each.workload).values()) for _, each in rows}) > 1
    cells = [_cells(each, default, placement=moved) for _, each in rows]
    titles = [title for title in cells[0] if wide or title != "per\ncore"]
    table = plain_table(Column(no_wrap=True), padding=(0, int(wide), 0, 0))
    for title in titles:
        is_text = title in (titles[0], titles[-1])
        table.add_column(title, justify="left" if is_text else "right", no_wrap=title != titles[-1], overflow="fold")
    for place, ((label, _), row) in enumerate(zip(rows, cells, strict=True)):
        table.add_row(label, *(row[title] for title in titles), style="bold" if place == 0 else None)
    return table


def _cells(evaluation: Evaluation, default: Evaluation | None, *, placement: bool) -> dict[str, str]:
    plan, estimate = evaluation.plan, evaluation.estimate
    family = [str(plan.family)]
    if plan.family is Family.CUSTOM:
        family = [f"custom, {plan.buffer_depth} deep", f" A {plan.a_sharing}", f" B {plan.b_sharing}"]
    if placement:
        family.append("/".join(_SHORT_MEMORY[memory] for memory in memories(evaluation.workload).values()))
    return {
        "family\nA/B/C in" if placement else "family": "\n".join(family),
        "grid": f"{plan.grid_x}x{plan.grid_y}" + "T" * plan.transpose_mcast,
        "per\ncore": f"{plan.per_core_m}x{plan.per_core_n}",
        "block\nMxKxN": f"{plan.out_block_h}x{plan.in0_block_w}x{plan.out_block_w}",
        "sub": f"{plan.subblock_h}x{plan.subblock_w}",
        "predicted": duration(estimate.predicted_ns) + ("*" if estimate.extrapolated else " "),
        "speed\nup": f"{default.predicted_ns / estimate.predicted_ns:.2f}x" if default else "",
        "util": f"{estimate.utilisation:.0%}",
        "L1\nKiB": f"{evaluation.l1_bytes / 1024:.0f}",
        "bottleneck": estimate.bottleneck,
    }


def interval(evaluation: Evaluation) -> str:
    estimate = evaluation.estimate
    return f"Predicted, not measured: {duration(estimate.low_ns)} to {duration(estimate.high_ns)}"


def print_findings(console: Console, kind: str, style: str, findings: Iterable[Finding]) -> None:
    for finding in findings:
        console.print(Text.assemble((f"{kind} ", style), f"{finding.name}: {printable(finding.message)}"))


def print_verbatim(console: Console, text: str) -> None:
    """Lines to copy: never folded."""
    console.print(text.rstrip("\n"), soft_wrap=True, style="cyan")
