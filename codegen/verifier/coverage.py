"""Each level of blocks covers the one above it exactly once, as the slices do K, and linked cores agree."""

from collections import Counter, defaultdict

from codegen.ir.program import OPERANDS, SUMS, Program, Site
from codegen.ir.steps import Repeat
from codegen.ir.tiling import Tiling
from codegen.verifier.errors import require


def check_coverage(program: Program) -> None:
    """Check that the sites share out all the work.

    That every subblock is then written once is part of `check_execution`.
    """
    _check_levels(program)
    _check_core_blocks(program.tiling, tuple(site for site in program.sites if site.finishes))
    _check_reductions(program)
    for operand in OPERANDS:
        if operand == "a" and program.sites[0].stages[0].takes_turns:
            _check_turns(program)
        else:
            _check_links(program, operand)
    for stage in program.stages:
        for step in stage.first_k + stage.middle_k + stage.last_k + stage.after_k:
            if isinstance(step, Repeat) and step.unit == "subblock":
                whole = step.count == program.tiling.subblocks
                require(whole, f"{stage.name} visits {step.count} of {program.tiling.subblocks} subblocks")


def _check_levels(program: Program) -> None:
    workload, tiling = program.workload, program.tiling
    sheets = (tiling.batches * tiling.sheet_rows, tiling.sheet_columns, tiling.k_tiles)
    wanted = (workload.batch * workload.m_tiles, workload.n_tiles, workload.k_tiles)
    require(sheets == wanted, f"the tiling spans {sheets} tiles (M, N, K), and the workload {wanted}")
    for what, count, size, total in (
        ("rows", tiling.core_blocks_down, tiling.core_rows, tiling.sheet_rows),
        ("columns", tiling.core_blocks_across, tiling.core_columns, tiling.sheet_columns),
        ("rows", tiling.out_blocks_down, tiling.block_rows, tiling.core_rows),
        ("columns", tiling.out_blocks_across, tiling.block_columns, tiling.core_columns),
        ("K tiles", tiling.k_blocks, tiling.block_depth, max(len(site.k_slice) for site in program.sites)),
    ):
        require(count * size >= total, f"{count} blocks of {size} do not cover {total} {what}")
    uneven = tiling.block_rows % tiling.subblock_rows or tiling.block_columns % tiling.subblock_columns
    require(not uneven, "the subblocks do not tile the out block")
    one_batch = tiling.sheet_rows == workload.m_tiles or workload.m_tiles % tiling.core_rows == 0
    require(one_batch or not workload.b_batched, "a core block spans batches that have different Bs")
    same_rows = not workload.a_batched and tiling.out_blocks_down == 1
    same_a = tiling.out_blocks_across * (tiling.batches if same_rows else 1) % tiling.a_uses == 0
    require(same_a, f"one fetch of A would serve {tiling.a_uses} out blocks, which have different rows")


def _check_core_blocks(tiling: Tiling, sites: tuple[Site, ...]) -> None:
    """Each site takes an arithmetic progression. Those of one residue must join up, end to start."""
    total, stride = tiling.core_blocks, tiling.core_block_stride
    following = {residue: residue for residue in range(stride)}
    for site in sorted(sites, key=lambda site: site.first_core_block):
        first = site.first_core_block
        expected = following[site.first_core_block % stride]
        require(first >= expected, f"core block {first} is written twice")
        require(first == expected, f"core block {expected} is never written")
        following[first % stride] += site.core_blocks * stride
    for end in following.values():
        require(end >= total, f"core block {end} is never written")
        require(end - stride < total, f"core block {end - stride} lies outside the output")


def _check_reductions(program: Program) -> None:
    """Follow the sums back from each core that finishes them. The slices on the way must hold each K tile once."""
    unsummed = dict(program.site_at)
    for last in (site for site in program.sites if site.finishes):
        chain = [unsummed.pop(last.core)]
        while (core := chain[-1].links[SUMS].upstream) is not None:
            require(core in unsummed, f"the sums of {core} are added twice, or it has none")
            site, receiver = unsummed.pop(core), chain[-1].core
            require(site.links[SUMS].downstream == (receiver, receiver), f"{core} does not send its sums to {receiver}")
            same = (site.first_core_block, site.core_blocks) == (last.first_core_block, last.core_blocks)
            require(same, f"{receiver} adds sums of other output tiles than its own, from {core}")
            chain.append(site)
        end, what = 0, f"of core block {last.first_core_block}"
        for k_slice in sorted((site.k_slice for site in chain), key=lambda k_slice: k_slice.start):
            require(k_slice.start >= end, f"K tile {k_slice.start} {what} is summed twice")
            require(k_slice.start == end, f"K tile {end} {what} is never summed")
            end = k_slice.stop
        require(end >= program.tiling.k_tiles, f"K tile {end} {what} is never summed")
        require(end == program.tiling.k_tiles, f"K tile {end - 1} {what} lies outside K")
    require(not unsummed, f"the sums of {list(unsummed)} reach no output")


def _check_turns(program: Program) -> None:
    """Each shard's owner has a kernel, and its multicast reaches just the cores that need its rows, and itself."""
    tiling = program.tiling
    a = program.tensor("a")
    sites = {site.core: site for site in program.all_sites}
    require(a.layout.height == tiling.core_rows and tiling.batches == 1, "a panel of A is not one row of shards")
    whole = a.layout.width % tiling.block_depth == 0 or any(buffer.name == "a_gathered" for buffer in program.buffers)
    require(whole, "a K block spans two shards of A, and is not gathered")
    panels = defaultdict(list)
    for site in program.sites:
        panels[_panel(tiling, "a", site)].append(site)
    for panel, members in panels.items():
        rectangle, row = members[0].links["a"].downstream, tiling.span_of(members[0].first_core_block)[0].start
        exact = rectangle and {site.core for site in program.reached(rectangle)} == {site.core for site in members}
        require(exact, f"a for {members[0].core} misses a receiver or hits a stranger")
        inside = set(rectangle.cores if rectangle else ())
        for core in (a.holder(row, column) for column in range(0, a.columns, int(a.layout.width))):
            owner = sites.get(core)
            sends = owner and owner.stages[0].takes_turns and owner.links["a"].downstream == rectangle
            require(sends and core in inside, f"the shard of a on {core} is not sent to the cores that need it")
            require(_panel(tiling, "a", sites[core]) == panel, f"{core} sends other tiles of a than its shard has")


def _check_links(program: Program, operand: str) -> None:
    listeners = Counter(site.links[operand].upstream for site in program.sites)
    for site in program.sites:
        link = site.links[operand]
        require(link.upstream is None or link.upstream in program.site_at, f"{site.core} waits for an idle core")
        if link.downstream is None:
            continue
        reached = [other for other in program.reached(link.downstream) if other is not site]
        require(
            len(reached) == listeners[site.core], f"{operand} from {site.core} misses a receiver or hits a stranger"
        )
        for receiver in reached:
            require(receiver.links[operand].upstream == site.core, f"{receiver.core} is sent a stranger's {operand}")
            same = _panel(program.tiling, operand, receiver) == _panel(program.tiling, operand, site)
            require(same, f"{receiver.core} needs other tiles of {operand} than {site.core} sends")


def _panel(tiling: Tiling, operand: str, site: Site) -> tuple[object, ...]:
    """Equal for two sites only if they need the same blocks of the operand, as many times."""
    sheet_blocks = tiling.core_blocks_down * tiling.core_blocks_across
    if site.core_blocks > 1 and tiling.core_block_stride % sheet_blocks:
        return site.first_core_block, site.core_blocks, site.k_slice
    sheet, place = divmod(site.first_core_block, sheet_blocks)
    return sheet, divmod(place, tiling.core_blocks_across)[OPERANDS.index(operand)], site.core_blocks, site.k_slice
