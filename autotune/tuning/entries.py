"""Decisions as the entries of `tuned_matmuls.py`."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from autotune.model.picks import Pick
from autotune.model.tuned import Decision
from autotune.tuning.attention import attention_entries
from codegen.bundle import standalone_launcher
from codegen.ttnn_calls.attention import AttentionEntry
from codegen.ttnn_calls.lookup_module import Entry, OwnConfig, lookup_module, looping_over_batches
from cost_models.attention.call import Attention
from cost_models.defaults.completion import default_case
from cost_models.errors import InputError
from cost_models.families.common.case import Case


class Served(NamedTuple):
    """An entry of the module, and where it is from."""

    entry: Entry | AttentionEntry
    decision: int  # its place among the decisions
    pick: Pick | None  # None where the entry leaves calls alone


def module_text(decisions: Sequence[Decision], stamp: Mapping[str, object]) -> str:
    return lookup_module((each.entry for each in served_by(decisions)), stamp=stamp)


def served_by(decisions: Sequence[Decision]) -> Iterator[Served]:
    """The module's entries, in its order. Of equal calls, those that leave the most L1 to other tensors come first."""
    for at, decision in sorted(enumerate(decisions), key=lambda each: -each[1].calls.job.board.l1_reserved_bytes):
        if isinstance(decision.calls.job.workload, Attention):
            yield from (Served(entry, at, decision.pick) for entry in attention_entries(decision))
            continue
        own = _own_case(decision)
        for chosen in dict.fromkeys(filter(None, (decision.pick, decision.stand_in, decision.unedited))):
            yield Served(_entry(decision, chosen.case, own, chosen), at, chosen)
        if own and not decision.unedited and not decision.error:
            reason = decision.kept or "it gains only with its weight converted"
            yield Served(replace(_entry(decision, own, own), kept=reason), at, None)
        yield from (Served(entry, at, pick) for entry, pick in _range_entries(decision, own))


def _range_entries(decision: Decision, own: Case | None) -> list[tuple[Entry, Pick | None]]:
    """The entries for other row counts, with their picks.

    Where A's batches together have more rows than any range, a converted weight is served one batch at a time, which
    spares copying it back. Any other call is then left alone.
    """
    found, looping = [], []
    for rows, pick, replaces_configs in decision.ranges:
        if case := pick.case if pick else own:
            entry = replace(
                _entry(decision, case, own, pick),
                rows=rows,
                takes_any_batch=pick is None,
                configs=OwnConfig.ANY if replaces_configs else OwnConfig.ABSENT,
                kept="" if pick else "no plan is known to gain at this number of rows and batches",
            )
            found.append((entry, pick))
            if pick and pick.storage and (looped := looping_over_batches(entry)):
                looping.append((looped, pick))
    return [*found, *looping]


def _own_case(decision: Decision) -> Case | None:
    """The first of the calls' own configs."""
    job = decision.calls.job
    with suppress(InputError):  # ttnn may have no default
        baseline = job.baselines[0]
        return baseline.case(job.matmul, job.board) if baseline else default_case(job.matmul, job.board)
    return None


def _entry(decision: Decision, case: Case, own: Case | None, pick: Pick | None = None) -> Entry:
    calls = decision.calls
    baseline = next(filter(None, decision.baselines), None)
    timed = pick or baseline
    return Entry(
        names=calls.names,
        case=case,
        predicted_ns=timed.predicted_ns if timed else 0,
        error=timed.error if timed else 0,
        own_error=baseline.error if baseline else 0,
        replaces=own,
        configs=OwnConfig.SAME if calls.has_recorded_config and own else OwnConfig.ANY,
        weight_names=calls.weight_names if pick and pick.storage else (),
        b_is_weight=not case.given.b_batched,
        is_padded=calls.is_padded,
        activation_follows=calls.activation_follows,
        program=standalone_launcher(case) if pick and pick.is_generated else "",
    )
