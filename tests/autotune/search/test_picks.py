"""What a winner may cost the user: moves, L1, accuracy, and the risk of a prediction that few timings back."""

from dataclasses import replace

import pytest

from autotune import SearchSettings
from autotune.model.nodes import Baseline
from autotune.model.picks import Job, PickRole
from autotune.search.advice import notes
from autotune.search.tuning import tune
from autotune.tables.timed import TimedPlan
from cost_models import BOARDS, InputError, Workload
from cost_models.cycles.calibration import SHIPPED

DECODE = Workload(m=32, k=4096, n=4096, b_dtype="bfp8")
LONG_K = Workload(m=256, k=2048, n=256, b_dtype="bfp8")


def tuned(workload, board="n150", *, replaces=(), timed=(), converts_weights=True, **settings):
    job = Job(
        workload=workload,
        board=BOARDS.get(board, board),
        baselines=tuple(Baseline(plan=plan) for plan in replaces) or (None,),
        converts_weights=converts_weights,
    )
    return tune(job, SearchSettings(**settings), SHIPPED, timed=timed)


@pytest.mark.slow
def test_moves_are_paid_for_and_the_plan_without_them_is_shown():
    freed = tuned(DECODE, "p150", explore="placement")
    assert freed.default.case.workload == DECODE and any(each.cost.move_ns for each in freed.picks)
    for pick in freed.picks:
        workload = pick.case.workload
        is_moved = (workload.a_memory, workload.out_memory) != (DECODE.a_memory, DECODE.out_memory)
        assert (pick.cost.move_ns > 0) == is_moved
        assert (
            pick.speedups[0].ratio <= freed.default.predicted_ns / pick.total_ns * (1 + 1e-9)
            or pick.speedups[0].ratio < 1
        )
    small = tuned(Workload(m=1024, k=256, n=256), "p150", explore="placement")
    unmoved = small.first(PickRole.UNMOVED)
    assert unmoved.cost.move_ns > 0 and unmoved.predicted_ns * 1.03 < small.best.total_ns
    assert any("supplied and took any layout" in note for note in notes(small))


def test_outside_a_trace_a_call_with_moves_waits_for_the_host():
    def picks_with_moves(*, is_untraced):
        job = Job(workload=Workload(m=1024, k=256, n=256), board=BOARDS["p150"], is_untraced=is_untraced)
        return [each for each in tune(job, SearchSettings(explore="placement"), SHIPPED).picks if each.cells["moves"]]

    def host_ns(pick):
        return 15_000 * (1 + len(pick.cells["moves"].split("; ")))

    assert any(each.total_ns < host_ns(each) for each in picks_with_moves(is_untraced=False))
    untraced = picks_with_moves(is_untraced=True)
    assert untraced and all(each.total_ns >= host_ns(each) - 1 for each in untraced)


def test_a_b_that_changes_at_every_call_is_never_converted():
    tuning = tuned(DECODE, "p150", explore="placement,numerics", converts_weights=False, budget=60)
    assert {each.case.workload.tensors["b"] for each in tuning.picks} == {DECODE.tensors["b"]}


def test_a_near_tie_goes_to_less_l1():
    assert tuned(replace(DECODE, m=128), explore="placement").best.l1_bytes < 600 * 1024


@pytest.mark.parametrize(
    "workload",
    [
        LONG_K,
        Workload(m=32, k=1024, n=1024, out_dtype="bfp4", packer_l1_acc=False),
        Workload(m=32, k=1024, n=1024, out_dtype="bfp8", packer_l1_acc=False),
        Workload(m=32, k=16384, n=128),
    ],
    ids=lambda workload: f"{workload.shape}-{workload.out_dtype}",
)
def test_unasked_the_error_grows_by_half_at_most(workload):
    tuning = tuned(workload)
    for each in tuning.having(PickRole.OPTION):
        assert each.error <= 1.5 * tuning.default.error


def test_the_bound_that_a_note_offers_gives_the_gain_that_it_promises():
    tuning = tuned(LONG_K, max_error=1.001 * tuned(LONG_K).having(PickRole.ERROR_FRONT)[-1].error)
    (note,) = [note for note in notes(tuning) if "--max-error" in note]
    looser = tuned(LONG_K, max_error=float(note.split("--max-error ")[1].split()[0]))
    assert looser.best.total_ns <= 1.02 * tuning.first(PickRole.PAST_BOUND).total_ns
    assert looser.best.predicted_ns < tuning.best.predicted_ns


def test_the_config_that_ran_sets_the_bound():
    coarse = tuned(LONG_K, max_error=1).best
    assert tuned(LONG_K, replaces=[coarse.plan]).best.predicted_ns <= coarse.predicted_ns


def test_a_bound_that_nothing_keeps_is_refused_with_the_least_error():
    with pytest.raises(InputError, match=r"most exact has a predicted error of 0\.0.*--explore numerics"):
        tuned(LONG_K, max_error=1e-4)


@pytest.mark.slow
def test_free_numerics_trade_time_for_error_along_a_front():
    workload = Workload(m=2048, k=2048, n=2048, fidelity="HiFi4")
    unbounded, loose = (tuned(workload, explore="numerics", budget=150, **bound) for bound in ({}, {"min_pcc": 0.99}))
    changed = unbounded.best.case.workload != workload
    assert unbounded.best.error <= unbounded.default.error * (1.001 if changed else 1.5)
    assert loose.best.cells["predicted_pcc"] >= 0.99
    assert loose.best.predicted_ns * 1.3 < tuned(workload).best.predicted_ns
    errors = [each.error for each in loose.having(PickRole.ERROR_FRONT)]
    assert len(errors) > 4 and errors == sorted(errors, reverse=True)
    assert {
        (each.case.workload.a_dtype, each.case.workload.out_dtype) for each in loose.having(PickRole.ERROR_FRONT)
    } == {("bf16", "bf16")}


def test_a_throttle_limits_the_whole_search():
    workload = Workload(m=2048, k=2048, n=2048)
    ran = replace(tuned(workload).default.plan, throttle_level=5)
    tuning = tuned(workload, replaces=[ran])
    assert {each.plan.throttle_level for each in tuning.having(PickRole.OPTION)} == {5}
    assert tuning.best.cells["cores"] <= 48  # Wormhole ignores the throttle on so few


def test_a_timed_plan_competes_at_its_measured_time():
    plain = tuned(LONG_K)

    def with_timing(evaluation, factor, board=BOARDS["n150"]):
        kernel_ns = factor * plain.best.predicted_ns
        timed = TimedPlan(workload=LONG_K, board=board, plan=evaluation.plan, kernel_ns=kernel_ns, source="a card")
        return tuned(LONG_K, timed=[timed]).best

    slower = plain.having(PickRole.RUNNER_UP)[-1]
    assert with_timing(slower, 0.8).plan == slower.plan
    assert with_timing(slower, 0.8).cost.kernel_ns == 0.8 * plain.best.predicted_ns
    assert with_timing(plain.best, 3).plan != plain.best.plan
    assert with_timing(slower, 0.8, BOARDS["p150"]).plan == plain.best.plan
