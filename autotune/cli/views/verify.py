"""What `verify` shows."""

from rich.text import Text

from autotune.api.verify import Verification
from autotune.cli.output import console
from autotune.devices.words import RunEnding
from autotune.support.text import printable
from autotune.support.units import duration

FAILURE_LINES = 25


def print_verification(verification: Verification) -> None:
    out, run, small = console(), verification.run, verification.scaled_down
    for line in run.excerpt if run else _telling_lines(verification.log):
        out.print(printable(line.expandtabs()), soft_wrap=True, style="dim")
    verdict = verification.outcome.upper().replace("_", " ") + (" (SCALED DOWN)" if small else "")
    shape = verification.workload.shape
    subject = f"{small.workload.shape}, standing in for {shape}" if small else shape
    style = "bold green" if verification.passed else "bold red"
    out.print(Text.assemble("\n", (verdict, style), f"  {subject} (MxKxN), through {verification.launcher}"))
    for sentence in _sentences(verification):
        out.print(printable(sentence), soft_wrap=True)


def _telling_lines(log: str) -> list[str]:
    """The end of a log, without the frames of a C++ backtrace."""
    lines = [line for line in log.splitlines() if line.strip() and not line.startswith((" --- ", "backtrace:"))]
    return [line[:300] for line in lines[-FAILURE_LINES:]]


def _sentences(verification: Verification) -> list[str]:
    run, small = verification.run, verification.scaled_down
    sentences = [f"Why: {verification.reason}"] if verification.reason else []
    sentences.append(f"Used {verification.ran_on}.")
    if small:
        sentences.append("The small plan was generated afresh: the bundle's own files were neither built nor run.")
        sentences += [f"It differs in {'; '.join(small.differences)}."] if small.differences else []
    if verification.outcome is RunEnding.COMPILED:
        sentences.append("Nothing was executed, so this says nothing of the numbers, and the ledger gets no row.")
    if run and run.duration_ns:
        sentences.append(f"Measured {duration(run.duration_ns)} a call ({run.timing}).")
    if verification.ledger:
        sentences.append(f"Recorded in {verification.ledger}.")
    return sentences
