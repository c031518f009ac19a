from dataclasses import replace

import pytest

from codegen.ir import steps
from codegen.ir.places import Core, Rectangle
from codegen.ir.program import Link, Phase
from codegen.lowering.lower import lower
from codegen.verifier import verified
from codegen.verifier.errors import ProgramError
from codegen.verifier.machine import Thread
from cost_models.defaults.completion import complete_plan
from cost_models.families import case_of
from cost_models.problem.hardware import BOARDS
from cost_models.problem.workload import Workload

PARTS = ("first_k", "middle_k", "last_k", "after_k", "start", "finish")
SIZES = {"grid_x": 3, "grid_y": 3, "in0_block_w": 2, "out_block_h": 2, "subblock_h": 1, "subblock_w": 2}
RESERVED_TWICE = steps.Reserve("out", 2)  # where the sums lie in the output's memory, all of it is reserved already


def placed(plan=SIZES, **workload):
    workload = Workload(**{"m": 384, "k": 256, "n": 192} | workload)
    given = {"family": "custom", "a_sharing": "broadcast", "b_sharing": "chain"} | plan
    return lower(case_of(workload, BOARDS["n150"], complete_plan(workload, BOARDS["n150"], given)), name="test")


def with_stage(program, old, new):
    def changed(sites):
        return tuple(replace(site, stages=tuple(new if s is old else s for s in site.stages)) for site in sites)

    return replace(program, sites=changed(program.sites), owners=changed(program.owners))


def edits(sequence, edit):
    """Each (step, sequence) in which one step is replaced by the steps that `edit` gives for it, if not None."""
    for place, step in enumerate(sequence):
        options = [(step, edit(step))]
        if isinstance(step, steps.Repeat | steps.When):
            options += [(inner, (replace(step, body=body),)) for inner, body in edits(step.body, edit)]
        yield from ((old, (*sequence[:place], *new, *sequence[place + 1 :])) for old, new in options if new is not None)


def survivors(program, edit):
    """The steps whose edit the verifier lets through."""
    tried, survived = 0, []
    for stage in program.stages:
        for part in PARTS:
            for step, sequence in edits(getattr(stage, part), edit):
                tried += 1
                one_loop = part in PARTS[:3] and stage.first_k == stage.middle_k == stage.last_k  # as it is printed
                changes = dict.fromkeys(PARTS[:3] if one_loop else [part], sequence)
                try:
                    verified(with_stage(program, stage, replace(stage, **changes)))
                    survived.append(step)
                except ProgramError:
                    pass
    assert tried > 10
    return survived


def edited(program, name, edit):
    """With every step of that stage's K loop passed through `edit`."""
    stage = next(stage for stage in program.stages if stage.name == name)
    parts = {part: tuple(filter(None, map(edit, getattr(stage, part)))) for part in PARTS[:3]}
    return with_stage(program, stage, replace(stage, **parts))


def with_site(program, index, **changes):
    sites = list(program.sites)
    sites[index] = replace(sites[index], **changes)
    return replace(program, sites=tuple(sites))


def test_only_the_verifier_makes_a_program_verified():
    assert (placed().phase, verified(placed()).phase) == (Phase.PLACED, Phase.VERIFIED)


@pytest.mark.slow
@pytest.mark.parametrize(
    "workload",
    [{"bias": True, "packer_l1_acc": False}, {"transpose_a": True, "out_dtype": "fp32"}],
)
def test_dropping_any_step_is_caught(workload):
    """Bar the packer's settings, some of which restate what holds already."""
    survived = survivors(placed(**workload), lambda step: None if isinstance(step, steps.PreparePacker) else ())
    assert survived == ([RESERVED_TWICE] if "bias" in workload else [])


def test_any_wrong_count_is_caught():
    def miscount(step):
        if isinstance(step, steps.Await):
            return (replace(step, value=step.value - 1),)
        if isinstance(step, steps.Repeat):
            return (replace(step, count=step.count - 1),)
        return (replace(step, tiles=step.tiles // 2),) if isinstance(step, steps.BufferStep) else None

    assert survivors(placed(bias=True, packer_l1_acc=False), miscount) == [RESERVED_TWICE]


def without(kind):
    return lambda step: None if isinstance(step, kind) else step


@pytest.mark.parametrize(
    ("stage", "edit", "complaint"),
    [
        ("a_sender", without(steps.Await), "may erase a signal|may overwrite a slot"),
        ("a_receiver", without(steps.Await), "may not have landed|may erase a signal"),
        ("b_relay_writer", without(steps.Flush), "still being sent"),
        ("a_receiver", without(steps.SignalReady), "deadlock in first_k: .*a_(sender|receiver)"),
        ("a_sender", lambda step: replace(step, value=3) if isinstance(step, steps.Await) else step, "deadlock"),
        ("compute", without(steps.PreparePacker), "finds the packer set up for out"),
        (
            "compute",
            lambda step: replace(step, accumulate=False) if isinstance(step, steps.PreparePacker) else step,
            "would hold 2 of every 4 K blocks",
        ),
    ],
)
def test_the_complaint_names_the_fault(stage, edit, complaint):
    with pytest.raises(ProgramError, match=complaint):
        verified(edited(placed(), stage, edit))


def test_a_signal_sent_before_the_slot_is_free_is_a_race():
    program = placed()
    stage = next(stage for stage in program.stages if stage.name == "a_receiver")
    reserve, signal, *rest = stage.last_k
    with pytest.raises(ProgramError, match="may overwrite a slot"):
        verified(with_stage(program, stage, replace(stage, last_k=(signal, reserve, *rest))))


@pytest.mark.parametrize(
    ("damage", "complaint"),
    [
        (lambda p: with_site(p, 4, first_core_block=3), "core block 3 is written twice"),
        (lambda p: replace(p, sites=p.sites[:-1]), "core block 8 is never written"),
        (lambda p: with_site(p, 0, core_blocks=2), "core block 9 lies outside"),
        (lambda p: replace(p, tiling=replace(p.tiling, out_blocks_down=1)), "do not cover 4 rows"),
        (lambda p: replace(p, tiling=replace(p.tiling, k_blocks=3)), "do not cover 8 K tiles"),
        (lambda p: with_site(p, 0, nocs=(0, 0, None)), "use one NoC"),
        (lambda p: with_site(p, 8, core=Core(8, 2)), "the device has 8x8"),
        (
            lambda p: replace(p, case=replace(p.case, board=p.board.with_overrides(l1_reserved_bytes=1_380_000))),
            "buffers need 40,960 B",
        ),
        (lambda p: replace(p, semaphores=p.semaphores[1:]), "names no semaphore"),
        (
            lambda p: with_site(
                p, 0, links={**p.sites[0].links, "a": Link(downstream=Rectangle(Core(1, 0), Core(2, 1)))}
            ),
            "hits a stranger",
        ),
        (
            lambda p: with_site(with_site(p, 1, first_core_block=4), 4, first_core_block=1),
            "needs other tiles of a",
        ),
    ],
)
def test_a_damaged_placement_is_caught(damage, complaint):
    with pytest.raises(ProgramError, match=complaint):
        verified(damage(placed()))


@pytest.mark.parametrize(("fp32_acc", "height"), [(False, 6), (True, 3)])
def test_a_subblock_must_fit_dst(fp32_acc, height):
    sizes = SIZES | {"per_core_m": 6, "out_block_h": 6, "subblock_h": height}
    with pytest.raises(ProgramError, match=f"{2 * height} tiles do not fit"):
        verified(placed(sizes, fp32_acc=fp32_acc))


def test_the_work_does_not_grow_with_k_or_with_the_blocks(monkeypatch):
    taken, take = [], Thread.take
    monkeypatch.setattr(Thread, "take", lambda *arguments: taken.append(1) or take(*arguments))

    def steps_taken(program):
        taken.clear()
        verified(program)
        return len(taken)

    assert steps_taken(placed()) == steps_taken(placed(SIZES | {"out_block_w": 40}, m=384 * 500, k=2**24, n=192 * 100))
