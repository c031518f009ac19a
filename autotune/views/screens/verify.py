"""What `verify` shows."""

from collections.abc import Iterator

from autotune.api.verify import Verification
from autotune.devices.vocabulary import RunEnding
from autotune.support.units import duration
from autotune.views.blocks import Block, Code, Text

FAILURE_LINES = 25


def verify_screen(verification: Verification) -> Iterator[Block]:
    run, small = verification.run, verification.scaled_down
    if log := run.excerpt if run else _telling_lines(verification.log):
        yield Code("\n".join(log).expandtabs())
    verdict = verification.outcome.upper().replace("_", " ") + (" (SCALED DOWN)" if small else "")
    shape = verification.workload.shape
    subject = f"{small.workload.shape}, standing in for {shape}" if small else shape
    yield Text("good" if verification.passed else "bad", f"{subject} (MxKxN), through {verification.launcher}", verdict)
    yield from (Text("path", sentence) for sentence in _sentences(verification))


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
