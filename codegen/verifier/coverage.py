"""Each level of blocks covers the one above it exactly once, and linked cores want the same tiles."""

from collections import Counter

from codegen.ir.program import OPERANDS, Program, Site, Tiling
from codegen.ir.steps import Repeat
from codegen.verifier.errors import require


def check_coverage(program: Program) -> None:
    """That every subblock is then written once is part of `check_execution`."""
    _check_levels(program)
    _check_core_blocks(program.tiling, program.sites)
    for operand in OPERANDS:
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
        ("K tiles", tiling.k_blocks, tiling.block_depth, tiling.k_tiles),
    ):
        require(count * size >= total, f"{count} blocks of {size} do not cover {total} {what}")
    uneven = tiling.block_rows % tiling.subblock_rows or tiling.block_columns % tiling.subblock_columns
    require(not uneven, "the subblocks do not tile the out block")
    one_batch = tiling.sheet_rows == workload.m_tiles or workload.m_tiles % tiling.core_rows == 0
    require(one_batch or not workload.b_batched, "a core block spans batches that have different Bs")


def _check_core_blocks(tiling: Tiling, sites: tuple[Site, ...]) -> None:
    """Each site takes an arithmetic progression. Those of one residue must join up, end to start."""
    total, stride = tiling.core_blocks, tiling.core_block_stride
    following = {residue: residue for residue in range(stride)}
    for site in sorted(sites, key=lambda site: site.first_core_block):
        first, expected = site.first_core_block, following[site.first_core_block % stride]
        require(first >= expected, f"core block {first} is written twice")
        require(first == expected, f"core block {expected} is never written")
        following[first % stride] += site.core_blocks * stride
    for end in following.values():
        require(end >= total, f"core block {end} is never written")
        require(end - stride < total, f"core block {end - stride} lies outside the output")


def _check_links(program: Program, operand: str) -> None:
    sites = {site.core: site for site in program.sites}
    listeners = Counter(site.links[operand].upstream for site in program.sites)
    for site in program.sites:
        link = site.links[operand]
        require(link.upstream is None or link.upstream in sites, f"{site.core} waits for an idle core")
        if link.downstream is None:
            continue
        reached = [sites[core] for core in link.downstream.cores if core in sites and core != site.core]
        require(
            len(reached) == listeners[site.core], f"{operand} from {site.core} misses a receiver or hits a stranger"
        )
        for receiver in reached:
            require(receiver.links[operand].upstream == site.core, f"{receiver.core} is sent a stranger's {operand}")
            same = _panel(program.tiling, operand, receiver) == _panel(program.tiling, operand, site)
            require(same, f"{receiver.core} needs other tiles of {operand} than {site.core} sends")


def _panel(tiling: Tiling, operand: str, site: Site) -> tuple[int, ...]:
    """Equal for two sites only if they need the same blocks of the operand, as many times."""
    sheet_blocks = tiling.core_blocks_down * tiling.core_blocks_across
    if site.core_blocks > 1 and tiling.core_block_stride % sheet_blocks:
        return site.first_core_block, site.core_blocks
    sheet, place = divmod(site.first_core_block, sheet_blocks)
    return sheet, divmod(place, tiling.core_blocks_across)[OPERANDS.index(operand)], site.core_blocks
