from contextlib import suppress
from dataclasses import asdict
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from autotune.tables.rows import read_row
from codegen.log_lines import cfg_line, parse_cfg, plan_line, read_cfg_line, workload_line
from cost_models.defaults.completion import complete_plan
from cost_models.errors import InputError
from cost_models.families import case_of
from cost_models.legality.verdict import judge
from cost_models.problem.hardware import BOARDS
from cost_models.problem.workload import Workload
from cost_models.vocabulary import Family
from harness.random_plans import searchable_plan

EXAMPLE = (
    "LOGOS_MM_CFG strategy=multicast-split grid=8x8 per_core=3x9 out_block=3x9 in0_block_w=12 subblock=1x3"
    ' origin="autotune" mesh=8x9 sites=64'
)
WORKLOAD = Workload(m=768, k=384, n=2304)
SEARCHED = [family for family in Family if family not in (Family.AUTO, Family.MULTICORE)]


def plan_of(text, workload=WORKLOAD):
    row = read_row(asdict(workload) | parse_cfg(text))
    return complete_plan(row.workload, row.board, row.plan_cells)


def test_the_published_example_is_printed_as_published():
    sizes = {"grid_x": 8, "grid_y": 8, "in0_block_w": 12, "subblock_h": 1, "subblock_w": 3}
    plan = complete_plan(WORKLOAD, BOARDS["galaxy"], {"family": "mcast_2d", **sizes})
    assert cfg_line(case_of(WORKLOAD, BOARDS["galaxy"], plan)) == EXAMPLE
    assert plan_of(EXAMPLE) == plan


@pytest.mark.parametrize("family", SEARCHED)
def test_our_lines_give_back_the_workload_and_the_plan(family):
    random, board = Random(family), BOARDS["p150"]
    for _ in range(5):
        workload, plan = searchable_plan(random, board, family)
        lines = (workload_line(workload), cfg_line(case_of(workload, board, plan)), plan_line(plan))
        row = read_row({"board": "p150"} | parse_cfg("\n".join(lines)))
        assert (row.workload, row.board) == (workload, board)
        assert complete_plan(workload, board, row.plan_cells) == plan


@pytest.mark.slow
@pytest.mark.parametrize("family", [family for family in SEARCHED if family is not Family.CUSTOM])
def test_a_cfg_line_alone_gives_a_legal_plan_with_the_same_line(family):
    random, board = Random(family), BOARDS["p150"]
    for _ in range(25):
        workload, plan = searchable_plan(random, board, family)
        line = cfg_line(case_of(workload, board, plan))
        if workload.is_interleaved or family is Family.DRAM_SHARDED:
            unsaid = {"fuse_batch": plan.fuse_batch, "workers_per_bank": plan.workers_per_bank}
            again = complete_plan(workload, board, parse_cfg(line) | unsaid)
            assert not judge(case_of(workload, board, again)).broken, line
            assert read_cfg_line(cfg_line(case_of(workload, board, again))).grid == read_cfg_line(line).grid
            assert (again.per_core_m, again.in0_block_w) == (plan.per_core_m, plan.in0_block_w)


@pytest.mark.parametrize(
    ("strategy", "family", "sharing"),
    [
        ("multicast", "mcast_2d", "broadcast"),
        ("vendor", "mcast_2d", "broadcast"),
        ("blocked", "custom", "replicated"),
        ("blocked-split", "custom", "replicated"),
    ],
)
def test_lines_of_logos(strategy, family, sharing):
    workload = Workload(m=640, k=640, n=640)
    line = f"LOGOS_MM_CFG strategy={strategy} grid=5x5 per_core=4x4 out_block=4x4 in0_block_w=20 subblock=2x4"
    plan = plan_of(line, workload)
    assert (plan.family, plan.a_sharing, plan.b_sharing) == (family, sharing, sharing)
    assert (plan.grid_x, plan.grid_y, plan.in0_block_w, plan.subblock_h, plan.subblock_w) == (5, 5, 20, 2, 4)
    assert not judge(case_of(workload, BOARDS["n150"], plan)).broken


def test_a_streamed_line_has_all_sizes_one():
    plan = plan_of("LOGOS_MM_CFG strategy=streamed")
    assert (plan.family, plan.per_core_m, plan.per_core_n, plan.in0_block_w) == ("multicore", 1, 1, 1)


@pytest.mark.parametrize(
    "text",
    [
        f"\ufeff\r\n2026-01-01 12:00:00 | INFO | {EXAMPLE}  \r\nLOGOS_MM_PASS\r\n",
        EXAMPLE.replace(" ", " \t "),
        f"{EXAMPLE}\n{EXAMPLE}",
        EXAMPLE.replace('"', ""),
    ],
)
def test_a_line_is_found_as_people_paste_it(text):
    assert parse_cfg(text) == parse_cfg(EXAMPLE)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("nothing here", "found no LOGOS_MM_CFG"),
        (EXAMPLE + " depth=2", "in that order"),
        (EXAMPLE.replace(" in0_block_w=12", ""), "in that order"),
        (EXAMPLE + "\n" + EXAMPLE.replace("=12", "=6"), "2 different LOGOS_MM_CFG lines"),
        (EXAMPLE + "\nAUTOTUNE_PLAN family=mcast_2d in0_block_w=6", "in0_block_w is 12 on the LOGOS_MM_CFG line and 6"),
        (EXAMPLE.replace("multicast-split", "systolic"), "strategy 'systolic'"),
        ("LOGOS_MM_CFG strategy=multicast", "no sizes"),
        ("AUTOTUNE_PLAN family=mcast_2d colour=red", "'colour'"),
        ("AUTOTUNE_PLAN family=__import__('os')", "family is"),
    ],
)
def test_a_bad_line_is_refused_with_its_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        parse_cfg(text)


WORDS = [*EXAMPLE.split(), "\n", "AUTOTUNE_PLAN", "AUTOTUNE_WORKLOAD", "family=custom", "grid=0x0", "m=1", "grid_x=-1"]


@given(st.lists(st.tuples(st.integers(0, 9), st.sampled_from(WORDS) | st.text(max_size=8)), max_size=4))
def test_any_text_gives_a_plan_or_a_clear_error(edits):
    words = EXAMPLE.split()
    for place, word in edits:
        words[place : place + 1] = [word]
    with suppress(InputError):
        assert plan_of(" ".join(words)).family in Family


@pytest.mark.parametrize("b_memory", ["dram_interleaved", "dram_width_sharded"])
def test_slices_of_k_keep_the_cfg_lines_format_and_come_back_from_it(b_memory):
    workload, board = Workload(m=64, k=4096, n=768, b_memory=b_memory), BOARDS["p150"]
    case = case_of(workload, board, complete_plan(workload, board, {"family": "custom", "k_splits": 5}))
    assert " k_splits=5" in plan_line(case.plan)
    assert read_cfg_line(cfg_line(case)).sites == 5 * case.flow.slice_cores
    assert complete_plan(workload, board, parse_cfg(cfg_line(case))) == case.plan
