"""The pieces that `run` and `explain` both show."""

from collections.abc import Iterable, Mapping, Sequence

from rich.console import Console
from rich.table import Column
from rich.text import Text

from autotune.cli.output import plain_table
from autotune.support.text import printable
from autotune.support.units import duration
from autotune.support.wording import RANGE_LEGEND, WEAK_LEGEND, WEAK_MARK, error_share, speedup_text
from cost_models.columns import columns_of
from cost_models.evaluation import Evaluation
from cost_models.families.common.case import Case
from cost_models.families.common.rules import Finding
from cost_models.numerics.samples import Accuracy
from cost_models.problem.hardware import Board
from cost_models.problem.workload import Workload
from cost_models.vocabulary import Activation, Family, Memory

_SPARE_COLUMNS = {"per\ncore": 112, "util": 104, "bottleneck": 92}  # each is left out of a terminal narrower than this
_SHORT_MEMORY = dict(zip(Memory, ("DRAM", "L1", "L1h", "L1w", "L1b", "DRAMw"), strict=True))


def heading(workload: Workload, board: Board, name: str | None) -> Text:
    """The workload and the board, with the options that differ from plain."""
    formats = f"{workload.a_dtype} x {workload.b_dtype} -> {workload.out_dtype}"
    switches = [column.name for column in columns_of(Workload) if column.kind is bool]
    named = [
        f"{'no ' * (not getattr(workload, name))}{name}"
        for name in switches
        if getattr(workload, name) != getattr(Workload, name)
    ]
    options = [formats, str(workload.fidelity), *named]
    options += [str(workload.activation)] * (workload.activation is not Activation.NONE)
    options += [
        f"{tensor} {memory}" for tensor, memory in memories(workload).items() if memory != Memory.DRAM_INTERLEAVED
    ]
    title = f"{f'{name}: ' if name else ''}{workload.shape} (MxKxN) on {board.name} ({board.grid})"
    return Text.assemble((printable(title), "bold"), f"  {', '.join(options)}")


def memories(workload: Workload) -> dict[str, Memory]:
    return {"A": workload.a_memory, "B": workload.b_memory, "C": workload.out_memory}


def print_plans(
    console: Console,
    rows: Sequence[tuple[str, Evaluation]],
    default: Evaluation | None,
    *,
    on_samples: Mapping[Case, Accuracy],
) -> None:
    """Plans side by side, each under a label, and then how sure the first one's figures are."""
    moved = len({tuple(memories(each.workload).values()) for _, each in rows}) > 1
    mixed = len({_numerics(each.workload) for _, each in rows}) > 1
    cells = [_cells(each, default, on_samples.get(each.case), placement=moved, numerics=mixed) for _, each in rows]
    titles = [
        title
        for title in cells[0]
        if console.width >= _SPARE_COLUMNS.get(title, 0) and any(row[title] for row in cells)
    ]
    table = plain_table(Column(no_wrap=True), padding=(0, int(console.width >= max(_SPARE_COLUMNS.values())), 0, 0))
    for title in titles:
        is_text = title in (titles[0], "bottleneck")
        table.add_column(title, justify="left" if is_text else "right", no_wrap=not is_text, overflow="fold")
    for place, ((label, _), row) in enumerate(zip(rows, cells, strict=True)):
        table.add_row(label, *(row[title] for title in titles), style="bold" if place == 0 else None)
    console.print(table)
    console.print(_certainty(*rows[0], default), style="dim")
    if any(each.estimate.extrapolated for _, each in rows):
        console.print(WEAK_LEGEND, style="dim")


def _numerics(workload: Workload) -> str:
    return f"{workload.b_dtype} {workload.fidelity}" + " fp32" * workload.fp32_acc


def _cells(
    evaluation: Evaluation, default: Evaluation | None, on_samples: Accuracy | None, *, placement: bool, numerics: bool
) -> dict[str, str]:
    plan, estimate = evaluation.plan, evaluation.estimate
    family = [str(plan.family)]
    if plan.family is Family.CUSTOM:
        family = [f"custom, {plan.buffer_depth} deep", f" A {plan.a_sharing}", f" B {plan.b_sharing}"]
    family += [f" {plan.workers_per_bank} to a bank"] * (plan.workers_per_bank > 1)
    family += [f" K in {plan.k_splits}"] * (plan.k_splits > 1)
    if placement:
        family.append("/".join(_SHORT_MEMORY[memory] for memory in memories(evaluation.workload).values()))
    family += [_numerics(evaluation.workload)] * numerics
    times = [duration(estimate.predicted_ns) + (WEAK_MARK if estimate.extrapolated else " ")]
    times += [f"+{duration(evaluation.move_ns)} "] * bool(evaluation.move_ns)
    return {
        "family\nA/B/C in" if placement else "family": "\n".join(family),
        "grid": f"{plan.grid_x}x{plan.grid_y}" + "T" * plan.transpose_mcast,
        "per\ncore": f"{plan.per_core_m}x{plan.per_core_n}",
        "block\nMxKxN": f"{plan.out_block_h}x{plan.in0_block_w}x{plan.out_block_w}",
        "sub": f"{plan.subblock_h}x{plan.subblock_w}",
        "predicted\n+moves" if placement else "predicted": "\n".join(times),
        "measured": duration(evaluation.measured_ns) if evaluation.measured_ns else "",
        "speed\nup": f"{evaluation.speedup_over(default).ratio:.2f}x" if default else "",
        "error": error_share(evaluation.predicted_error),
        "on your\nsamples": error_share(on_samples.error) if on_samples else "",
        "util": f"{estimate.utilisation:.0%}",
        "L1\nKiB": f"{evaluation.l1_bytes / 1024:.0f}",
        "bottleneck": estimate.bottleneck,
    }


def _certainty(label: str, evaluation: Evaluation, default: Evaluation | None) -> str:
    estimate = evaluation.estimate
    sentences = [
        f"Predicted, not measured: the {label} takes {duration(estimate.low_ns)} to {duration(estimate.high_ns)}."
    ]
    if default and default.case != evaluation.case:
        sentences.append(f"Speed-up: {speedup_text(*evaluation.speedup_over(default))}.")
    reason = f": {estimate.evidence_reason.rstrip('.')}" * bool(estimate.evidence_reason)
    return " ".join([*sentences, RANGE_LEGEND, f"Evidence is {estimate.evidence}{reason}."])


def print_notes(console: Console, notes: Iterable[str]) -> None:
    for note in notes:
        console.print(Text.assemble(("Note ", "yellow"), printable(note)))


def print_findings(console: Console, kind: str, style: str, findings: Iterable[Finding]) -> None:
    for finding in findings:
        console.print(Text.assemble((f"{kind} ", style), f"{finding.name}: {printable(finding.message)}"))


def print_verbatim(console: Console, text: str) -> None:
    """Lines to copy: never folded."""
    console.print(text.rstrip("\n"), soft_wrap=True, style="cyan")
