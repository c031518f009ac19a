"""The one screen of `autotune run`."""

from pathlib import Path

from rich.console import Console
from rich.text import Text

from autotune.api.run import EXAMPLE_SOURCE, Result
from autotune.cli.views.emit import print_files
from autotune.cli.views.plans import heading, interval, memories, plan_table, print_findings, print_verbatim
from autotune.search.tuning import Tuning
from cost_models.evaluation import Evaluation

RUNNERS_UP_SHOWN = 2


def show(console: Console, result: Result, out: Path, *, is_example: bool) -> None:
    tuning = result.tuning
    if is_example:
        console.print(f"No --m --k --n, so this is an example: {EXAMPLE_SOURCE}.", style="dim")
    console.print(heading(tuning.workload, tuning.board, result.name))
    console.print(_search_line(tuning), end="\n\n")
    rows = _rows(tuning)
    console.print(plan_table(rows, tuning.default, width=console.width))
    extrapolated = any(each.estimate.extrapolated for _, each in rows)
    footnote = " * extrapolated: few timings of this chip and family." if extrapolated else ""
    console.print(f"{interval(tuning.best)} for the winner.{footnote}", style="dim")
    for note in _notes(tuning):
        console.print(Text.assemble(("Note ", "yellow"), note))
    print_findings(console, "Warning", "yellow", tuning.best.verdict.warnings)
    console.print()
    for row in result.operands:
        console.print(Text.assemble((f"{row.name} {row.sharing}  ", "bold"), row.why))
    console.print()
    print_verbatim(console, result.emission.cfg_line)
    if snippet := result.ttnn_snippet:
        console.print()
        print_verbatim(console, snippet)
    console.print()
    print_files(console, result.emission, out, tables=True)


def _search_line(tuning: Tuning) -> str:
    tried = (
        f"All {tuning.choices:,} choices"
        if tuning.exhausted
        else f"{len(tuning.trials):,} of {tuning.choices:,} choices"
    )
    fits = ": the whole space fits the budget" if tuning.exhausted and not tuning.settings.exhaustive else ""
    return f"{tried} tried{fits}; {tuning.plans_scored:,} plans scored."


def _rows(tuning: Tuning) -> list[tuple[str, Evaluation]]:
    rows = [("winner", tuning.best), *([("default", tuning.default)] if tuning.default else [])]
    rows += [("runner-up", each) for each in tuning.runners_up[:RUNNERS_UP_SHOWN]]
    shown = {each.plan.family for label, each in rows if label != "default"}
    return rows + [("best of", each) for each in tuning.family_bests if each.plan.family not in shown]


def _notes(tuning: Tuning) -> list[str]:
    best, default, notes = tuning.best, tuning.default, []
    if default is None:
        notes.append("ttnn has no default config that it would accept for this workload.")
    elif default.verdict.hazards:
        notes.append(f"ttnn's default is a hazard: {default.verdict.hazards[0].message}.")
    elif default.predicted_ns < best.predicted_ns:
        notes.append("ttnn's default is predicted faster, but lies outside the limits that you set.")
    backed = next((each for each in tuning.family_bests if not each.estimate.extrapolated), None)
    if best.estimate.extrapolated and backed and backed.predicted_ns < best.estimate.high_ns:
        notes.append(f"The best {backed.plan.family} plan rests on more timings and is within that range: time both.")
    if best.workload != tuning.workload:
        places = ", ".join(f"{tensor} in {memory}" for tensor, memory in memories(best.workload).items())
        notes.append(f"The winner has {places}. Moving tensors there is not counted in its time.")
    if tuning.best_for_ttnn not in (None, best):
        notes.append("Only the bundle runs the winner. The snippet is the fastest plan that ttnn can run.")
    return notes
