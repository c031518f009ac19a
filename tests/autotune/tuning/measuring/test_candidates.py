import math
from dataclasses import replace

import pytest

from autotune.model.picks import Job
from autotune.model.tuned import Calls, Decision
from autotune.search.settings import SearchSettings
from autotune.search.storage import open_storage
from autotune.search.tuning import tune
from autotune.tuning.measuring.candidates import candidates
from autotune.tuning.measuring.spending import DeviceSearch, spend
from autotune.tuning.measuring.studies import DeviceStudy
from autotune.tuning.measuring.tasks import Task
from autotune.tuning.measuring.trials import DEFAULT_KEY, Status, TrialOutcome
from cost_models.cycles.calibration import SHIPPED
from cost_models.evaluation import evaluate
from cost_models.families import case_of
from cost_models.legality.verdict import judge
from cost_models.plans.plan import Plan
from cost_models.problem.hardware import known_board
from cost_models.problem.releases import NEWEST
from cost_models.problem.workload import Workload

N150, LAYER = known_board("n150").with_overrides(ttnn_version=NEWEST), Workload(m=1024, k=2048, n=2048)


def candidates_under(workload=LAYER, **flags):
    settings, job = SearchSettings(**flags), Job(workload=workload, board=N150)
    decision = Decision(calls=Calls(job=job, nodes=()), pick=tune(job, settings, SHIPPED).best)
    return candidates(Task(decision=decision, present=decision.pick, board=N150, asked=settings, calibration=SHIPPED))


@pytest.fixture(scope="module")
def space():
    return candidates_under()


def follow(space, duration_ns, trials):
    chosen = []

    def timed(candidate, _number):
        chosen.append(candidate)
        time = duration_ns(candidate)
        return TrialOutcome(status=Status.PASSED if time else Status.HUNG, duration_ns=time)

    with open_storage(None) as storage:
        own = DeviceSearch(study=DeviceStudy(storage, "layer", {}), candidates=lambda: space, time=timed, notes={})
        spend([own], trials, patience_s=60)
    return chosen


@pytest.mark.slow
def test_the_space_is_varied_safe_and_led_by_the_models_pick(space):
    plans = [Plan(**each.cells) for each in space]
    assert plans[0] == tune(Job(workload=LAYER, board=N150), SearchSettings(), SHIPPED).best.plan
    assert 100 < len({each.key for each in space}) == len(space) < 2000
    assert len({plan.family for plan in plans}) >= 3 and len({plan.in0_block_w for plan in plans}) >= 4
    assert not any((verdict := judge(case_of(LAYER, N150, plan))).broken or verdict.hazards for plan in plans)


@pytest.mark.slow
def test_caps_hold_for_the_default_too_but_families_do_not():
    capped = candidates_under(max_cores=32, max_subblock_tiles=4)
    assert all(each.cores <= 32 and each.cells["subblock_h"] * each.cells["subblock_w"] <= 4 for each in capped)
    one_family = candidates_under(families="minimal")
    assert [each.key for each in one_family if each.cells["family"] != "minimal"] == [DEFAULT_KEY]


@pytest.mark.slow
def test_every_candidate_keeps_the_bound_on_error():
    workload = Workload(m=32, k=8192, n=2048)

    def errors(**flags):
        plans = [Plan(**each.cells) for each in candidates_under(workload, **flags) if each.key != DEFAULT_KEY]
        return [evaluate(case_of(workload, N150, plan), SHIPPED).predicted_error for plan in plans]

    assert max(errors(max_error=0.0167)) <= 0.0167 < max(errors(max_error=0.1))


def test_it_opens_with_the_first_pick_and_the_default_then_avoids_near_twins(space):
    leader = space[0]
    space = [
        replace(each, predicted_ns=(each.predicted_ns + 4 * leader.predicted_ns) / 5) for each in space
    ]  # close rivals
    twins = [
        replace(leader, key=f"twin {n}", is_opening=False) for n in range(10)
    ]  # with the leader, the model's top ten
    chosen = follow([*space, *twins], lambda each: each.predicted_ns, 6)
    assert [each.key for each in chosen[:2]] == [leader.key, DEFAULT_KEY]
    assert len({str(each.cells) for each in chosen[1:]}) == 5 and not any(each in twins for each in chosen)
    for knob in ("family", "in0_block_w"):
        assert len({each.cells[knob] for each in chosen}) > 1


def test_it_finds_a_family_that_the_model_underrates(space):
    leaders = {each.cells["family"]: each for each in sorted(space, key=lambda each: -each.predicted_ns)}
    underrated = sorted(leaders.values(), key=lambda each: each.predicted_ns)[1]

    def duration_ns(each):
        return each.predicted_ns * (0.7 if each.cells["family"] == underrated.cells["family"] else 1)

    assert min(map(duration_ns, follow(space, duration_ns, 8))) < 1.03 * duration_ns(underrated)


def test_a_card_that_is_slower_throughout_changes_no_choice(space):
    def duration_ns(each):
        return each.predicted_ns * (1 + 0.05 * math.log2(each.cells["in0_block_w"]) + 1e-4 * space.index(each))

    assert follow(space, duration_ns, 4) == follow(space, lambda each: 4 * duration_ns(each), 4)


def test_after_a_hang_it_leaves_that_configs_twin_for_later(space):
    twin = replace(space[0], key="twin", is_opening=False)
    assert twin not in follow([*space, twin], lambda each: None, 6)
