"""The contract that every family keeps."""

import pickle
from contextlib import suppress
from dataclasses import asdict, fields, is_dataclass
from functools import cache
from random import Random

import numpy as np
import pytest

from cost_models.defaults.completion import complete_plan
from cost_models.errors import InputError
from cost_models.families import DEFINITIONS, case_of
from cost_models.legality.verdict import judge, usable
from cost_models.plans.arrays import ceil_div
from cost_models.problem.hardware import BOARDS
from cost_models.space.choices import choices
from cost_models.space.limits import SEARCHED, Limits
from cost_models.vocabulary import Family, Sharing
from harness.random_plans import disturbed, moved, random_workload, searchable_plan

every_family = pytest.mark.parametrize("family", DEFINITIONS)
searched_family = pytest.mark.parametrize("family", SEARCHED)


@cache
def examples(family):
    random, found = Random(family), []
    for board in random.choices(list(BOARDS.values()), k=8 if family is Family.CUSTOM else 25):
        if family in SEARCHED:
            workload, plan = searchable_plan(random, board, family)
        else:
            workload = random_workload(random, family)
            plan = complete_plan(workload, board, {"family": family})
        found.append((workload, board, plan))
    return found


def test_every_word_but_auto_is_a_family():
    assert {*DEFINITIONS, Family.AUTO} == set(Family)


@pytest.mark.slow
@every_family
def test_the_cores_between_them_cover_the_work(family):
    for workload, board, plan in examples(family):
        flow = case_of(workload, board, plan).flow
        assert 1 <= flow.cores <= min(board.grid.cores, plan.grid_x * plan.grid_y)
        assert flow.blocks_down * flow.core_m_tiles >= flow.m_tiles
        assert flow.blocks_across * flow.core_n_tiles >= workload.n_tiles
        assert flow.out_blocks_down * plan.out_block_h >= flow.core_m_tiles
        assert flow.out_blocks_across * plan.out_block_w >= flow.core_n_tiles
        assert 0 <= flow.k_blocks * plan.in0_block_w - ceil_div(workload.k_tiles, plan.k_splits) < plan.in0_block_w
        out_tiles = flow.cores // plan.k_splits * flow.batch_loops * flow.core_m_tiles * flow.core_n_tiles
        assert out_tiles >= workload.batch * workload.m_tiles * workload.n_tiles


@every_family
def test_every_core_is_fed(family):
    for workload, board, plan in examples(family):
        flow = case_of(workload, board, plan).flow
        for feed, sharing in ((flow.a, plan.a_sharing), (flow.b, plan.b_sharing)):
            assert feed.sharing is sharing
            assert feed.consumers * feed.panels >= flow.cores
            assert (feed.copies == 0) == feed.in_place
            assert sharing is not Sharing.PARTITIONED or feed.consumers == 1
        assert (flow.a.bytes_per_copy, flow.b.bytes_per_copy) == (workload.a_bytes, workload.b_bytes)


@every_family
def test_a_whole_plan_completes_to_itself(family):
    for workload, board, plan in examples(family):
        assert complete_plan(workload, board, asdict(plan)) == plan


@every_family
def test_buffers_are_named_once(family):
    for workload, board, plan in examples(family):
        found = case_of(workload, board, plan).buffers
        assert len({buffer.name for buffer in found}) == len(found)
        assert all(buffer.tiles > 0 for buffer in found)


def at(value, shape, place):
    """One plan's share of a batch's columns."""
    if is_dataclass(value):
        return {field.name: at(getattr(value, field.name), shape, place) for field in fields(value)}
    return np.broadcast_to(value, shape).flat[place] if isinstance(value, np.ndarray) else value


@pytest.mark.slow
@searched_family
def test_a_batch_says_what_each_of_its_plans_says_alone(family):
    random = Random(1)
    verdicts = set()
    for workload, board, _ in examples(family)[:15]:
        choice = random.choice(choices(workload, board, Limits(target="metalium", families=(family,))))
        plans = random.choice(list(pickle.loads(pickle.dumps(choice)).plans()))
        batch = case_of(workload, board, plans)
        for place in random.choices(range(np.prod(plans.shape)), k=20):
            alone = case_of(workload, board, plans.plan(place))
            for figure in ("flow", "buffer_bytes", "tensor_bytes"):
                assert at(getattr(batch, figure), plans.shape, place) == at(getattr(alone, figure), (), 0)
            verdict = judge(alone)
            assert (
                at(usable(batch), plans.shape, place) == usable(alone) == (not verdict.broken and not verdict.hazards)
            )
            verdicts.add(bool(usable(alone)))
    assert verdicts == {True, False}


@every_family
def test_findings_are_named_once_and_worded_whatever_the_plan(family):
    rules = (*DEFINITIONS[family].rules, *DEFINITIONS[family].hazards)
    assert len({rule.name for rule in rules}) == len(rules)
    random = Random(2)
    for workload, board, plan in examples(family):
        for _ in range(5):
            with suppress(InputError):
                other = moved(random, workload)
                case = case_of(other, board, disturbed(random, other, board, plan))
                verdict = judge(case)
                for finding in (*(rule.finding(case) for rule in rules), *verdict.broken, *verdict.warnings):
                    assert "{" not in finding.message and not finding.message.endswith(".")
