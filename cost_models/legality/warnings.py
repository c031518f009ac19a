"""Warnings: faults that come and go, and what was assumed. None of them stops a plan being picked."""

from collections.abc import Iterable, Iterator

from cost_models.families.common.case import Case
from cost_models.families.common.rules import Finding, Rule, input_is_sharded
from cost_models.plans.sharding import a_is_sharded
from cost_models.problem.releases import NEWEST, OLDEST, before
from cost_models.vocabulary import ChipName, Family, Fidelity

WORMHOLE_SAFE_CORES = 48  # ttnn's own throttle starts above this
MINIMAL_RACES = before("0.76.0")
GIB = 2**30  # what cards' specifications call a GB


def cautions(case: Case, hazards: Iterable[Rule]) -> Iterator[Finding]:
    """`hazards` are those that bind the case."""
    yield from _faults(case)
    yield from _older_faults(case)
    yield from _inherited(case, hazards)
    yield from _assumptions(case)
    yield from _surprises(case)


def _faults(case: Case) -> Iterator[Finding]:
    if case.board.chip.name is not ChipName.WORMHOLE:
        return
    if case.flow.cores > WORMHOLE_SAFE_CORES and case.subblock_tiles > 1 and not case.plans.throttle_level:
        yield Finding(
            "di_dt",
            f"some Wormhole cards hang or miscompute now and then with more than {WORMHOLE_SAFE_CORES} cores busy "
            f"(here {case.flow.cores}); if yours does, use --max-cores {WORMHOLE_SAFE_CORES} or --max-subblock-tiles 1",
        )
    if case.workload.fp32_acc:
        advice = "; HiFi3 makes that rarer than HiFi4" if case.workload.fidelity is Fidelity.HIFI4 else ""
        yield Finding("fp32_erratum", f"Wormhole's fp32 accumulation is now and then off by a power of two{advice}")


def _older_faults(case: Case) -> Iterator[Finding]:
    """With no release named, a pick may run on any, so the faults of all are told."""
    family, board = case.plans.family, case.board
    later = "" if board.ttnn_version else "name a later release with --ttnn-version, or "
    if family is Family.MINIMAL and board.may_run(MINIMAL_RACES):
        yield Finding(
            "output_race",
            f"on ttnn {MINIMAL_RACES}, minimal frees a row of its output before it has surely been sent, "
            f"which may corrupt it now and then; {later}leave minimal out with --families",
        )


def _inherited(case: Case, hazards: Iterable[Rule]) -> Iterator[Finding]:
    for rule in hazards:
        if rule.remedy and rule.mask(case):
            yield Finding(rule.name, f"{rule.finding(case).message}; {rule.remedy}")


def _assumptions(case: Case) -> Iterator[Finding]:
    board, a = case.board, case.given.tensors["a"]
    if board.ttnn_version and not OLDEST <= board.ttnn_version <= NEWEST:
        yield Finding(
            "unsupported_release",
            f"ttnn {board.ttnn_version} is outside the supported {OLDEST} to {NEWEST}, "
            f"so the rules of {board.release} stand in for its own",
        )
    if a_is_sharded(case.given) and not a.shard_grid and a.shard_cores != 1:
        layout = next((move.source for move in case.moves if move.tensor.name == "a"), case.a_layout)
        yield Finding(
            "assumed_shards",
            f"A is taken to be {layout}; if it lies otherwise, say so with a_shard_cores and a_shard_grid",
        )


def _surprises(case: Case) -> Iterator[Finding]:
    workload, board = case.workload, case.board
    is_refused = "activation" in case.second_ops and input_is_sharded(workload)
    if (unfused := case.second_ops) and not is_refused:
        yield Finding("unfused", f"ttnn applies the {' and the '.join(unfused)} after this matmul, not within it")
    tensors = workload.tensors.values()
    for each in (each for each in tensors if each.is_pinned and not each.memory.is_sharded):
        yield Finding(
            "unused_shards", f"the {each.name}_shard columns are ignored, since {each.name}_memory is {each.memory}"
        )
    dram_gb = sum(each.bytes for each in tensors if not each.memory.in_l1) / GIB
    if dram_gb > board.dram_gb:
        yield Finding(
            "exceeds_dram",
            f"the tensors take {dram_gb:,.1f} GB, but {board.name} has {board.dram_gb:g} GB of DRAM; "
            "give the sizes of one chip's share",
        )
