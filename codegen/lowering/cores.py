"""Which core takes which core blocks, and who passes each operand to whom."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from codegen.ir.program import Core, Group, Link, Rectangle, Tiling
from cost_models.plans.dataflow import Arrangement, Dataflow
from cost_models.plans.plan import Plan
from cost_models.vocabulary import Sharing


class Share(NamedTuple):
    """A core's part of the output."""

    first_core_block: int
    core_blocks: int


def working_cores(plan: Plan, flow: Dataflow) -> list[Core]:
    """In the order of their first core blocks."""
    flow = replace(flow, line_cores=flow.line_cores or plan.grid_x)
    return [Core(*flow.place(index)) for index in range(flow.cores)]


def shares(flow: Dataflow, tiling: Tiling) -> list[Share]:
    """Of each working core: its own block of every batch, or a run of blocks."""
    if flow.arrangement is not Arrangement.SPREAD:
        return [Share(index, tiling.batches) for index in range(flow.cores)]
    each, longer = divmod(tiling.core_blocks, int(flow.cores))
    return [Share(index * each + min(index, longer), each + (index < longer)) for index in range(flow.cores)]


def groups(operand: str, flow: Dataflow, cores: list[Core]) -> Iterator[Group]:
    """The cores that share each panel: a row of core blocks for A, a column for B."""
    feed = flow.a if operand == "a" else flow.b
    if not feed.is_passed_on:
        return
    panels = defaultdict(list)
    for index, core in enumerate(cores):
        down, across = divmod(index, int(flow.blocks_across))
        panels[down if operand == "a" else across].append(core)
    for reader, *others in panels.values():
        # NoC 1 runs towards lower coordinates: in that order each hop of a chain is to the next router.
        backwards = feed.sharing is Sharing.CHAIN and feed.noc == 1
        yield Group(operand=operand, sharing=feed.sharing, members=(reader, *(others[::-1] if backwards else others)))


def links(group: Group) -> dict[Core, Link]:
    reader, *others = group.members
    if group.sharing is Sharing.BROADCAST:
        return {reader: Link(downstream=_bounds(others))} | dict.fromkeys(others, Link(upstream=reader))
    following = [*(Rectangle(core, core) for core in others), None]
    return {
        core: Link(upstream=upstream, downstream=downstream)
        for core, upstream, downstream in zip(group.members, (None, *group.members[:-1]), following, strict=True)
    }


def _bounds(cores: list[Core]) -> Rectangle:
    xs, ys = zip(*cores, strict=True)
    return Rectangle(Core(min(xs), min(ys)), Core(max(xs), max(ys)))


def rectangles(cores: Iterable[Core]) -> tuple[Rectangle, ...]:
    """Few rectangles that hold exactly those cores: runs along x, with equal runs of adjacent rows merged."""
    runs: list[Rectangle] = []
    for core in sorted(cores, key=lambda core: (core.y, core.x)):
        extends = runs and runs[-1].last == (core.x - 1, core.y)
        runs.append(Rectangle(runs.pop().first if extends else core, core))
    tops: dict[tuple[int, Core], Core] = {}  # (left edge, last corner) -> first corner
    for first, last in runs:
        tops[first.x, last] = tops.pop((first.x, Core(last.x, last.y - 1)), first)
    return tuple(sorted(Rectangle(first, last) for (_, last), first in tops.items()))
