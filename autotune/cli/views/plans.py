"""The pieces that `run` and `explain` both show."""

from collections.abc import Iterable

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from autotune.text import printable
from autotune.units import duration, size
from cost_models.evaluation import Evaluation
from cost_models.hardware import Board
from cost_models.plan import Plan
from cost_models.rules import Finding
from cost_models.vocabulary import Activation, Family, Memory
from cost_models.workload import Workload

_WIDE_ENOUGH_FOR_ALL_COLUMNS = 118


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


def plan_table(rows: Iterable[tuple[str, Evaluation]], default: Evaluation | None, *, width: int) -> Table:
    """Plans side by side, each under a label. The first is stressed. A narrow terminal gets two lines a plan."""
    wide = width >= _WIDE_ENOUGH_FOR_ALL_COLUMNS
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1) if wide else 0)
    blocking = (
        ("per core", "out block", "K block", "sub- block") if wide else ("per core\nout block", "K block\nsubblock")
    )
    table.add_column("", no_wrap=True)
    table.add_column("family" if wide else "family\ngrid", no_wrap=True)
    for title in (*["grid"] * wide, *blocking, "predicted", "speed- up", "util.", "L1"):
        table.add_column(
            title.replace(" ", "\n") if wide else title.replace("- ", "-\n"), justify="right", no_wrap=True
        )
    table.add_column("bottleneck", overflow="fold")
    for place, (label, each) in enumerate(rows):
        plan_cells = _plan_cells(each.plan)
        table.add_row(
            label,
            *(plan_cells if wide else map("\n".join, zip(plan_cells[::2], plan_cells[1::2], strict=True))),
            duration(each.predicted_ns) + ("*" if each.estimate.extrapolated else " "),
            f"{default.predicted_ns / each.predicted_ns:.2f}x" if default else "",
            f"{each.estimate.utilisation:.0%}",
            size(each.buffer_bytes + each.tensor_bytes),
            each.estimate.bottleneck,
            style="bold" if place == 0 else None,
        )
    return table


def _plan_cells(plan: Plan) -> list[str]:
    family = str(plan.family)
    if plan.family is Family.CUSTOM:
        family += f" {plan.a_sharing[:5]}/{plan.b_sharing[:5]} x{plan.buffer_depth}"
    return [
        family,
        f"{plan.grid_x}x{plan.grid_y}" + (" T" if plan.transpose_mcast else ""),
        f"{plan.per_core_m}x{plan.per_core_n}",
        f"{plan.out_block_h}x{plan.out_block_w}",
        str(plan.in0_block_w),
        f"{plan.subblock_h}x{plan.subblock_w}",
    ]


def interval(evaluation: Evaluation) -> str:
    estimate = evaluation.estimate
    return f"Predicted, not measured: {duration(estimate.low_ns)} to {duration(estimate.high_ns)}"


def print_findings(console: Console, kind: str, style: str, findings: Iterable[Finding]) -> None:
    for finding in findings:
        console.print(Text.assemble((f"{kind} ", style), f"{finding.name}: {printable(finding.message)}"))


def print_verbatim(console: Console, text: str) -> None:
    """Lines to copy: never folded."""
    console.print(text.rstrip("\n"), soft_wrap=True, style="cyan")
