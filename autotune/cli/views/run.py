"""The one screen of `autotune run`."""

from pathlib import Path

from rich.console import Console
from rich.text import Text

from autotune.api.run import EXAMPLE_SOURCE, Result
from autotune.cli.output import plain_table
from autotune.cli.views.emit import print_files
from autotune.cli.views.plans import heading, print_findings, print_notes, print_plans, print_verbatim
from autotune.search.tuning import Tuning
from autotune.support.units import duration
from autotune.support.wording import error_share, release_scope
from cost_models.evaluation import Evaluation

RUNNERS_UP_SHOWN = 2


def show(console: Console, result: Result, out: Path, *, is_example: bool, with_mlir: bool) -> None:
    tuning = result.tuning
    if is_example:
        console.print(f"No --m --k --n, so this is an example: {EXAMPLE_SOURCE}.", style="dim")
    console.print(heading(tuning.workload, tuning.board, result.name))
    console.print(_search_line(tuning), end="\n\n")
    print_plans(console, _rows(tuning), tuning.default, on_samples=result.on_samples)
    if tuning.settings.limits().frees_numerics:
        _print_error_front(console, tuning)
    print_notes(console, result.notes)
    print_findings(console, "Warning", "yellow", tuning.best.verdict.warnings)
    console.print()
    for row in result.operands:
        console.print(Text.assemble((f"{row.name} {row.sharing}  ", "bold"), row.why))
    console.print()
    print_verbatim(console, result.emission.cfg_line)
    for code in filter(None, (result.ttnn_snippet, result.mlir if with_mlir else None)):
        console.print()
        print_verbatim(console, code)
    console.print()
    print_files(console, result.emission, out, tables=True)


def _search_line(tuning: Tuning) -> str:
    tried = f"All {tuning.choices:,}" if tuning.exhausted else f"{len(tuning.trials):,} of {tuning.choices:,}"
    fits = ": the whole space fits the budget" if tuning.exhausted and not tuning.settings.exhaustive else ""
    scope = release_scope(tuning.board.ttnn_version)
    but = ", but see the warnings" * bool(tuning.best.verdict.warnings)
    return f"{tried} choices tried{fits}; {tuning.plans_scored:,} plans scored. Safe on {scope}{but}."


def _rows(tuning: Tuning) -> list[tuple[str, Evaluation]]:
    rows = [("winner", tuning.best), *([("default", tuning.default)] if tuning.default else [])]
    sides = {"to measure": tuning.worth_measuring, "any layout": tuning.unmoved}
    rows += [(label, each) for label, each in sides.items() if each and each is not tuning.best]
    shown = [each for label, each in rows if label != "default"]
    runners_up = [each for each in tuning.runners_up if each not in shown][:RUNNERS_UP_SHOWN]
    families = {each.plan.family for each in (*shown, *runners_up)}
    rows += [("runner-up", each) for each in runners_up]
    return rows + [("best of", each) for each in tuning.family_bests if each.plan.family not in families]


def _print_error_front(console: Console, tuning: Tuning) -> None:
    console.print("\nTime against error: no plan found is both faster and more exact than one of these.")
    table = plain_table("", "A/B/C", "fidelity", "sums in", padding=(0, 1, 0, 0))
    for title in ("K block", "predicted", "error", "PCC"):
        table.add_column(title, justify="right")
    for each in tuning.error_front:
        workload = each.workload
        table.add_row(
            "winner" * (each is tuning.best),
            f"{workload.a_dtype}/{workload.b_dtype}/{workload.out_dtype}",
            workload.fidelity,
            "+".join(["fp32"] * workload.fp32_acc + ["L1"] * workload.packer_l1_acc) or "reloads",
            str(each.plan.in0_block_w),
            duration(each.whole_ns),
            error_share(each.predicted_error),
            f"{each.predicted_pcc:.5f}",
            style="bold" if each is tuning.best else None,
        )
    console.print(table)
    console.print("Choose with --max-error or --min-pcc. A matmul's error is not a model's accuracy.\n", style="dim")
