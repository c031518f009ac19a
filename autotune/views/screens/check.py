"""What `check` shows."""

from collections.abc import Iterator

from autotune.api.check import Check
from autotune.support.wording import counted
from autotune.views.blocks import Block, Text, and_more, noted, table_of

MAX_SHOWN = 20


def check_screen(checked: Check) -> Iterator[Block]:
    worst = sorted(checked.comparisons, key=lambda each: each.tolerance - each.difference)
    rows = [
        {"layer": name, "differs from the model's own by": f"{difference:.2%}", "allowed": f"{tolerance:.2%}"}
        for name, difference, tolerance in worst[:MAX_SHOWN]
    ]
    if rows:
        yield table_of(rows)
    yield from and_more(len(worst) - MAX_SHOWN, "--json lists all comparisons")
    for trouble in checked.troubles[:MAX_SHOWN]:
        yield Text("warning", trouble.message, f"{trouble.kind}:")
    yield from and_more(len(checked.troubles) - MAX_SHOWN, "--json lists all troubles")
    yield from noted(checked.notes)
    counts = f"{checked.hits:,} hits, {checked.misses:,} misses"
    if checked.kept:
        counts += f", {counted(checked.kept, 'call')} left alone"
    script = "the patched script" if checked.is_patched else "the script"
    where = f"{checked.board.name} ({checked.device}) with ttnn {checked.ttnn_version}"
    yield Text(
        "good" if checked.passed else "bad",
        f"{counts}: {script}, on {where}.",
        "PASSED" if checked.passed else "FAILED",
    )
    yield from (Text("path", f"Next: {step}") for step in checked.next_steps)
