"""Whether ttnn accepts a config of attention, and whether it is safe to run."""

from collections.abc import Iterator
from functools import reduce
from operator import and_

from cost_models.attention import changes
from cost_models.attention.call import Attention
from cost_models.attention.case import AttentionCase
from cost_models.attention.schedule import chain_starts_out_of_step
from cost_models.legality.verdict import Verdict
from cost_models.legality.warnings import WORMHOLE_SAFE_CORES
from cost_models.plans.arrays import Bools, ceil_div, negated, occurs
from cost_models.plans.conditions import EVERY_RELEASE, Condition, Finding
from cost_models.problem.releases import NEWEST, SUPPORTED, Release, before, since
from cost_models.vocabulary import TILE_SIDE, ChipName, DataFormat

PAGES_IN_A_ROW_OF_32_BYTES = 8


class AttentionRule(Condition[AttentionCase, Attention]):
    """A condition on the configs of attention."""


FITS_L1 = AttentionRule(
    "fits_l1",
    "circular buffers of {buffer_bytes:,} bytes and L1 tensors of {tensor_bytes:,} exceed the "
    "{board.l1_free_bytes:,} free on each core",
    lambda case: case.buffer_bytes + case.tensor_bytes <= case.board.l1_free_bytes,
)
RULES = (
    AttentionRule(
        "formats",
        "attention takes bf16, bfp8 or bfp4, and no fp32",
        when=lambda call: DataFormat.FP32 in (call.q_dtype, call.kv_dtype, call.mask_dtype),
    ),
    AttentionRule(
        "interleaved",
        "Q, K, V and the output must be interleaved",
        when=lambda call: any(memory.is_sharded for _, _, memory in call.tensors),
    ),
    AttentionRule(
        "whole_head_tiles",
        "head_dim {workload.head_dim} must be a multiple of 32; pad the heads",
        when=lambda call: call.head_dim % TILE_SIDE != 0,
    ),
    AttentionRule(
        "grouped_heads",
        "heads {workload.heads} must be a multiple of kv_heads {workload.kv_heads}",
        when=lambda call: call.heads % call.kv_heads != 0,
    ),
    AttentionRule(
        "causal_lengths",
        "causal attention needs equal lengths, but q_len is {workload.q_len} and kv_len {workload.kv_len}",
        when=lambda call: call.causal and not call.page and call.q_len != call.kv_len,
    ),
    AttentionRule(
        "causal_mask",
        "causal attention takes no mask; set causal to 0, and put the diagonal into the mask",
        when=lambda call: call.causal and call.mask_dtype is not None,
    ),
    AttentionRule(
        "masked_window",
        "a sliding window cannot be combined with a mask; put the window into the mask",
        when=lambda call: call.window is not None and call.mask_dtype is not None,
        releases=changes.STREAMS_EVERY_CALL,
    ),
    AttentionRule(
        "pages_cover_tokens",
        "the page table covers {workload.cache_len} tokens, but the call reads {workload.kv_len}",
        when=lambda call: bool(call.page) and call.cache_len < call.kv_len,
    ),
    AttentionRule(
        "page_table_width",
        "with the start in a tensor, the page table's width {workload.pages} must be a multiple of 8",
        when=lambda call: call.start_is_tensor and (call.pages or 0) % PAGES_IN_A_ROW_OF_32_BYTES != 0,
    ),
    AttentionRule(
        "grid_fits_device",
        "the grid is {plans.grid_x}x{plans.grid_y}, but the device has {board.grid} cores",
        lambda case: (case.plans.grid_x <= case.board.grid.x) & (case.plans.grid_y <= case.board.grid.y),
    ),
    AttentionRule(
        "whole_tiles",
        "q_chunk {plans.q_chunk} and k_chunk {plans.k_chunk} must be multiples of 32",
        lambda case: (case.plans.q_chunk % TILE_SIDE == 0) & (case.plans.k_chunk % TILE_SIDE == 0),
    ),
    AttentionRule(
        "chunks_divide_start",
        "q_chunk {plans.q_chunk} and k_chunk {plans.k_chunk} must divide chunk_start {workload.start}",
        lambda case: case.is_default or _chunks_divide(case, case.workload.start),
        when=lambda call: not call.start_is_tensor,
    ),
    FITS_L1,
)
HAZARDS = (
    AttentionRule(
        "chunks_divide_every_start",
        "q_chunk {plans.q_chunk} and k_chunk {plans.k_chunk} must divide start_step {workload.start_step}, or some "
        "starts are refused, and give wrong values where the start is a tensor",
        lambda case: _chunks_divide(case, case.workload.start_step or 0),
    ),
    AttentionRule(
        "unchecked_start",
        "ttnn does not check it here, but the values are wrong unless q_chunk {plans.q_chunk} and k_chunk "
        "{plans.k_chunk} divide chunk_start {workload.start}",
        lambda case: _chunks_divide(case, case.workload.start),
    ),
    AttentionRule(
        "q_chunk_past_k",
        "the last Q chunk ends beyond the last K chunk, so the reader sends more than compute takes, and hangs",
        lambda case: (
            case.workload.start + ceil_div(case.workload.q_len, case.plans.q_chunk) * case.plans.q_chunk
            <= ceil_div(case.workload.kv_len, case.plans.k_chunk) * case.plans.k_chunk
        ),
        when=lambda call: call.causal,
        releases=before("0.71.2"),
    ),
    AttentionRule(
        "reads_past_pages",
        "a last K chunk that is not full is read on past the call's tokens, and may leave the page table",
        lambda case: case.workload.kv_tiles % case.plans.k_tiles == 0,
        when=lambda call: bool(call.start or call.start_step) and not call.start_is_tensor,
        releases=before("0.81.1"),
    ),
    AttentionRule(
        "chain_out_of_step",
        "a core begins a shared head in the other slot of its K and V buffers, so forwarded chunks overwrite those "
        "in use and that head's values are wrong; choose a k_chunk that makes an even number of chunks",
        lambda case: negated(chain_starts_out_of_step(case.workload, case.plans, case.deal)),
        when=lambda call: not (call.causal or call.window),
        releases=since("0.72.0"),
    ),
)


def _chunks_divide(case: AttentionCase, tokens: int) -> Bools:
    return (tokens % case.plans.q_chunk == 0) & (tokens % case.plans.k_chunk == 0)


def _binding(rules: tuple[AttentionRule, ...], case: AttentionCase) -> list[AttentionRule]:
    return [rule for rule in rules if case.has(rule.releases) and rule.when(case.workload)]


def _safety_checks(case: AttentionCase) -> Iterator[tuple[AttentionRule, AttentionCase]]:
    """What a legal plan must also pass: the hazards, and with no release named the L1 of each older release."""
    is_named = case.board.ttnn_version is not None
    for rule in HAZARDS:
        if case.board.may_run(rule.releases) and rule.when(case.workload):
            yield rule, case
    for release in changes.DISTINCT_RELEASES:
        if not is_named and release != NEWEST:
            yield FITS_L1, case.on(release)


def usable(case: AttentionCase) -> Bools:
    """Which plans are accepted and right on the board's release, or on all. The mask broadcasts to the batch."""
    checks = (*((rule, case) for rule in _binding(RULES, case)), *_safety_checks(case))
    return reduce(and_, (rule.mask(checked) for rule, checked in checks))


def judge(case: AttentionCase) -> Verdict:
    """Every rule that one plan breaks, in words. Only a legal plan has hazards."""
    broken = tuple(_refusal(rule, case) for rule in _binding(RULES, case) if not rule.mask(case))
    hazards = {}
    for rule, checked in () if broken else _safety_checks(case):
        if not rule.mask(checked):
            hazards[rule.name] = _dated(rule, checked)
    return Verdict(broken=broken, hazards=tuple(hazards.values()), warnings=tuple(_warnings(case)))


def unsafe_releases(case: AttentionCase) -> dict[Release, str]:
    """Each supported release that refuses this very call, or hangs or miscomputes on it, with the first reason."""
    cases = {release: case.on(release) for release in SUPPORTED}
    faults = {
        release: [rule.finding(each) for rule in _binding((*RULES, *HAZARDS), each) if not rule.mask(each)]
        for release, each in cases.items()
    }
    return {release: found[0].message for release, found in faults.items() if found}


def _refusal(rule: AttentionRule, case: AttentionCase) -> Finding:
    """With no release named, the newest is the judge. Its buffers may be larger than those of the user's own."""
    name, message = rule.finding(case)
    if rule is FITS_L1 and case.board.ttnn_version is None:
        for release in reversed(changes.DISTINCT_RELEASES):
            if rule.mask(case.on(release)):
                return Finding(name, f"{message}; they fit on ttnn {release}, so name the release that you run")
    return Finding(name, message)


def _dated(rule: AttentionRule, case: AttentionCase) -> Finding:
    name, message = rule.finding(case)
    if rule is FITS_L1:
        return Finding(name, f"refused by ttnn {case.board.release}: {message}")
    return Finding(name, message if rule.releases == EVERY_RELEASE else f"on ttnn {rule.releases}, {message}")


def _is_crowded(case: AttentionCase) -> Bools:
    return case.board.chip.name is ChipName.WORMHOLE and case.deal.cores > WORMHOLE_SAFE_CORES


def risks(case: AttentionCase) -> dict[str, Bools]:
    """The risks that any plan of the case has, under the keys that a matmul's have."""
    return {"di_dt": _is_crowded(case)} if occurs(_is_crowded(case)) else {}


def _warnings(case: AttentionCase) -> Iterator[Finding]:
    if _is_crowded(case):
        yield Finding(
            "di_dt",
            f"some Wormhole cards hang or miscompute now and then with more than {WORMHOLE_SAFE_CORES} cores "
            f"multiplying (here {case.deal.cores}); if yours does, use --max-cores {WORMHOLE_SAFE_CORES}",
        )
