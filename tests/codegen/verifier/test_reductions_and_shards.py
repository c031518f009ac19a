"""Mutations of programs that split K, hold A or use shards. The verifier must refuse each one that matters."""

from dataclasses import replace

import pytest

from codegen.ir import steps
from codegen.ir.places import Rectangle
from codegen.ir.program import SUMS, Link
from codegen.ir.steps import Math
from codegen.verifier import verified
from codegen.verifier.errors import ProgramError
from tests.codegen.verifier.test_verifier import edits, placed, survivors, with_site, with_stage

# Two core blocks, each in three slices: sites 0 and 1 finish, 2 and 3 relay, 4 and 5 start.
SPLIT = {"k_splits": 3, "per_core_m": 2, "per_core_n": 2, "out_block_h": 2, "out_block_w": 1, "subblock_h": 1}
SPLIT |= {"in0_block_w": 1, "b_sharing": "partitioned"}
IN_TURN = {"family": "mcast_1d_in0", "grid_x": 3, "grid_y": 1, "per_core_n": 2, "in0_block_w": 1}
IN_TURN |= {"b_sharing": "partitioned"}
WIDTH_SHARDED = {"m": 64, "k": 192, "n": 128, "a_memory": "l1_width_sharded", "a_shard_cores": 3}
GATHERING = {"family": "dram_sharded", "in0_block_w": 2, "b_sharing": "partitioned"}
DECODE = {"m": 32, "a_shard_cores": 6, "b_memory": "dram_width_sharded", "out_memory": "l1_width_sharded"}


def split(**workload):
    return placed(SPLIT, **{"m": 64, "k": 256, "n": 128} | workload)


def after_k(program, name, edit):
    """Each program in which one step after that stage's K loop is edited."""
    stage = next(stage for stage in program.stages if stage.name == name)
    found = [with_stage(program, stage, replace(stage, after_k=new)) for _, new in edits(stage.after_k, edit)]
    assert found
    return found


def linked(program, index, **link):
    links = program.sites[index].links
    return with_site(program, index, links={**links, SUMS: replace(links[SUMS], **link)})


def to(program, index):
    return Rectangle(program.sites[index].core, program.sites[index].core)


def test_slices_differ_by_at_most_one_tile():
    assert [site.k_slice for site in verified(split()).sites[::2]] == [range(3), range(3, 6), range(6, 8)]


@pytest.mark.parametrize(
    "program",
    [
        lambda: split(bias=True, activation="gelu", fp32_acc=True),
        lambda: placed(IN_TURN, **WIDTH_SHARDED, b_memory="l1_width_sharded", out_memory="l1_width_sharded"),
        lambda: placed(GATHERING, **WIDTH_SHARDED | DECODE),
    ],
    ids=["split", "sharded", "gathered and prefetched"],
)
def test_dropping_any_step_is_caught(program):
    """Bar the packer's settings, and reserves of tiles that lie within a block which is reserved already."""
    survived = survivors(program(), lambda step: None if isinstance(step, steps.PreparePacker) else ())
    assert [
        step for step in survived if not (isinstance(step, steps.Reserve) and step.buffer in ("out", "partials"))
    ] == []


@pytest.mark.parametrize(
    ("damage", "complaint"),
    [
        (lambda p: with_site(p, 2, k_slice=range(2, 5)), "K tile 2 of core block 0 is summed twice"),
        (lambda p: with_site(p, 2, k_slice=range(3, 5)), "K tile 5 of core block 0 is never summed"),
        (lambda p: with_site(p, 4, k_slice=range(6, 9)), "K tile 8 of core block 0 lies outside K"),
        (lambda p: linked(p, 2, upstream=None), "K tile 6 of core block 0 is never summed"),
        (lambda p: linked(p, 4, upstream=p.sites[2].core), "added twice"),
        (lambda p: linked(p, 2, downstream=None), "core block 0 is written twice"),
        (lambda p: linked(p, 4, downstream=to(p, 0)), "does not send its sums to"),
        (
            lambda p: linked(linked(p, 0, upstream=p.sites[3].core), 3, downstream=to(p, 0)),
            "adds sums of other output tiles",
        ),
        (lambda p: replace(p, tiling=replace(p.tiling, a_uses=4)), "which have different rows"),
        (lambda p: replace(p, buffers=(replace(p.buffers[0], tiles=4), *p.buffers[1:])), "A is held"),
    ],
)
def test_a_dropped_doubled_or_mispaired_slice_is_refused(damage, complaint):
    with pytest.raises(ProgramError, match=complaint):
        verified(damage(split()))


def adds_incoming(step):
    return isinstance(step, steps.Repeat) and Math.LOAD_INCOMING in step.body


@pytest.mark.parametrize(
    ("stage", "edit", "complaint"),
    [
        ("compute", lambda s: () if adds_incoming(s) else None, "the incoming sums 0 times"),
        ("compute_sum_relay", lambda s: (s, s) if adds_incoming(s) else None, "the incoming sums 2 times"),
        (
            "compute_sum_relay",
            lambda s: (replace(s, accumulate=False),) if isinstance(s, steps.PreparePacker) else None,
            "passed on would hold 0 of every 3 K blocks",
        ),
        ("compute", lambda s: (s, Math.ACTIVATE) if s is Math.LOAD_INCOMING else None, "one of which is activated"),
        ("a_receiver_sum_relay", lambda s: (s, s) if s == steps.Send(SUMS) else None, "was filled already"),
        ("a_receiver_sum_relay", lambda s: () if s == steps.Send(SUMS) else None, "may not have landed"),
        ("a_sender_sum_head", lambda s: () if isinstance(s, steps.Await) else None, "may overwrite a slot|may erase"),
        ("a_sender_sum_tail_writer", lambda s: () if s == steps.SignalReady(SUMS) else None, "deadlock in after_k"),
    ],
)
def test_a_dropped_or_doubled_partial_sum_is_refused(stage, edit, complaint):
    for program in after_k(split(bias=True), stage, edit):
        with pytest.raises(ProgramError, match=complaint):
            verified(program)


def test_asking_for_sums_before_there_is_room_is_a_race():
    def early(step):
        is_take = isinstance(step, steps.Repeat) and steps.SignalReady(SUMS) in step.body
        return (replace(step, body=(step.body[1], step.body[0], *step.body[2:])),) if is_take else None

    (program,) = after_k(split(), "a_sender_sum_relay", early)
    with pytest.raises(ProgramError, match="may overwrite a slot"):
        verified(program)


def test_every_owner_of_a_shard_must_send_it_to_all_that_need_it():
    program = verified(placed(IN_TURN, **WIDTH_SHARDED))
    (owner,) = program.owners
    narrow = replace(owner, links={**owner.links, "a": Link(downstream=to(program, 0))})
    for owners in ((), (narrow,)):
        with pytest.raises(ProgramError, match=r"the shard of a on Core\(x=2, y=0\) is not sent"):
            verified(replace(program, owners=owners))


def test_a_core_must_hold_the_shards_that_it_uses_in_place():
    program = placed(IN_TURN, m=64, k=192, n=128, out_memory="l1_width_sharded")
    with pytest.raises(ProgramError, match="wrong places of a shard"):
        verified(with_site(with_site(program, 0, first_core_block=1), 1, first_core_block=0))
