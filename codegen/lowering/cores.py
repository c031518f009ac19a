"""Which core takes which core blocks and which slice of K, and who passes what to whom."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from codegen.ir.places import Core, Rectangle, Tensor
from codegen.ir.program import SUMS, Group, Link, Site
from codegen.ir.tiling import Tiling
from cost_models.plans.dataflow import Arrangement, Dataflow
from cost_models.plans.plan import Plan
from cost_models.vocabulary import Sharing


def working_cores(plan: Plan, flow: Dataflow) -> list[Core]:
    """Slice by slice, in the order of their first core blocks. Cores beside the banks are only lined up."""
    if flow.arrangement is Arrangement.BANKS:
        return [Core(index % plan.grid_x, index // plan.grid_x) for index in range(flow.cores)]
    flow = replace(flow, line_cores=flow.line_cores or plan.grid_x)
    return [Core(*flow.place(index)) for index in range(flow.cores)]


def placed_sites(plan: Plan, flow: Dataflow, tiling: Tiling, tensors: Mapping[str, Tensor]) -> tuple[Site, ...]:
    """Each working core's share of the output and of K."""
    cores = _cores(plan, flow, tiling, tensors)
    k_slices = _runs(tiling.k_tiles, flow.k_splits)
    if flow.arrangement is Arrangement.SPREAD:
        shares = [(run.start, len(run)) for run in _runs(tiling.core_blocks, len(cores))]
    else:
        shares = [(index, tiling.batches) for index in range(flow.slice_cores)]
    work = ((k_slice, *share) for k_slice in k_slices for share in shares)
    return tuple(
        Site(core=core, first_core_block=first, core_blocks=count, k_slice=k_slice)
        for core, (k_slice, first, count) in zip(cores, work, strict=True)
    )


def _runs(total: int, count: int) -> list[range]:
    """Consecutive, and as even as can be."""
    each, longer = divmod(total, count)
    starts = [index * each + min(index, longer) for index in range(count + 1)]
    return list(map(range, starts, starts[1:]))


def _cores(plan: Plan, flow: Dataflow, tiling: Tiling, tensors: Mapping[str, Tensor]) -> list[Core]:
    if flow.arrangement is Arrangement.BANKS:
        cores = []
        taken: Counter[int] = Counter()
        for index in range(flow.cores):
            bank = index % tiling.core_blocks_across * tiling.core_columns // int(tensors["b"].layout.width)
            cores.append(Core.beside(bank, taken[bank]))
            taken[bank] += 1
        return cores
    shards = (tensor.shard_cores for tensor in tensors.values() if len(tensor.shard_cores) == flow.cores)
    return (flow.arrangement is Arrangement.SPREAD and next(shards, None)) or working_cores(plan, flow)


def groups(operand: str, flow: Dataflow, cores: list[Core]) -> Iterator[Group]:
    """The cores that share each panel: within a slice, a row of core blocks for A, and a column for B."""
    feed = flow.a if operand == "a" else flow.b
    if not feed.is_passed_on:
        return
    panels = defaultdict(list)
    for index, core in enumerate(cores):
        k_slice, block = divmod(index, int(flow.slice_cores))
        down, across = divmod(block, int(flow.blocks_across))
        panels[k_slice, down if operand == "a" else across].append(core)
    for reader, *others in panels.values():
        # NoC 1 runs towards lower coordinates: in that order each hop of a chain is to the next router.
        backwards = feed.sharing is Sharing.CHAIN and feed.noc == 1
        yield Group(operand=operand, sharing=feed.sharing, members=(reader, *(others[::-1] if backwards else others)))


def reductions(flow: Dataflow, cores: list[Core]) -> Iterator[Group]:
    """The cores that share a core block, as a chain from the last slice of K to the first."""
    for block in range(flow.slice_cores if flow.k_splits > 1 else 0):
        yield Group(operand=SUMS, sharing=Sharing.CHAIN, members=tuple(cores[block :: flow.slice_cores][::-1]))


def links(group: Group, whole_grid: Rectangle) -> dict[Core, Link]:
    reader, *others = group.members
    if group.sharing is Sharing.BROADCAST:
        return {reader: Link(downstream=cover(others, whole_grid))} | dict.fromkeys(others, Link(upstream=reader))
    following = [*(Rectangle(core, core) for core in others), None]
    return {
        core: Link(upstream=upstream, downstream=downstream)
        for core, upstream, downstream in zip(group.members, (None, *group.members[:-1]), following, strict=True)
    }


def cover(cores: list[Core], whole_grid: Rectangle) -> Rectangle:
    """A multicast's rectangle. Cores beside the banks may be anywhere."""
    return Rectangle.around(cores) if cores[0].rank is None else whole_grid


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
