"""The lines of a log that say what ran: LOGOS_MM_CFG, and our own AUTOTUNE_PLAN and AUTOTUNE_WORKLOAD."""

import re
import reprlib
from dataclasses import dataclass
from typing import Any

from cost_models.columns import cells_of, columns_of
from cost_models.errors import InputError
from cost_models.families.common.case import Case
from cost_models.plans.arrays import Figure, uniform
from cost_models.plans.blocking import wrapped
from cost_models.plans.conditions import worded
from cost_models.plans.dataflow import Arrangement, Dataflow
from cost_models.plans.plan import Plan
from cost_models.problem.workload import Workload
from cost_models.vocabulary import Family, Grid, Sharing

MAX_TEXT_CHARS = 2**24
PASS_MARKER = "LOGOS_MM_PASS"

_STRATEGIES = ("streamed", "blocked", "multicast", "chained", "dram-sharded", "vendor")
_NUMBER = "[0-9]{1,10}"
_PAIR = f"{_NUMBER}x{_NUMBER}"
_CFG = re.compile(
    r"LOGOS_MM_CFG strategy=(?P<strategy>\S+)"
    rf"(?: grid=(?P<grid>{_PAIR}) per_core=(?P<per_core>{_PAIR}) out_block=(?P<out_block>{_PAIR})"
    rf" in0_block_w=(?P<in0_block_w>{_NUMBER}) subblock=(?P<subblock>{_PAIR}))?"
    r'(?: origin="(?P<origin>[^"]*)")?'
    rf"(?: mesh=(?P<mesh>{_PAIR}) sites=(?P<sites>{_NUMBER}))?"
)


@dataclass(frozen=True, kw_only=True)
class CfgLine:
    """A LOGOS_MM_CFG line. `grid` (blocks across and down) and `mesh` are x first; tile pairs are M first."""

    strategy: str
    grid: Grid | None = None
    per_core: tuple[int, int] | None = None
    out_block: tuple[int, int] | None = None
    in0_block_w: int | None = None
    subblock: tuple[int, int] | None = None
    origin: str | None = None
    mesh: Grid | None = None
    sites: int | None = None


def cfg_line(case: Case, *, strategy: str | None = None) -> Figure:
    """The LOGOS_MM_CFG line of a plan, or of each row of a table. A run through ttnn gives `strategy="vendor"`."""
    return worded(
        f"LOGOS_MM_CFG strategy={strategy or _strategy(case.flow)} "
        "grid={flow.blocks_across}x{flow.blocks_down} per_core={plans.per_core_m}x{plans.per_core_n} "
        "out_block={plans.out_block_h}x{plans.out_block_w} in0_block_w={plans.in0_block_w} "
        'subblock={plans.subblock_h}x{plans.subblock_w} origin="autotune" '
        "mesh={board.grid.x}x{board.grid.y} sites={flow.cores}",
        case,
    )


def plan_line(plan: Plan) -> str:
    """Every plan column, on a line of its own because a further field would break LOGOS's readers."""
    return _line("AUTOTUNE_PLAN", plan)


def workload_line(workload: Workload) -> str:
    """Every workload column that has a value, so that a log says what was multiplied."""
    return _line("AUTOTUNE_WORKLOAD", workload)


def pass_line(workload: Workload) -> str:
    """The start of a pass's last line. Its correlation and floor follow."""
    return f"{PASS_MARKER} fidelity={workload.fidelity} fp32={workload.fp32_acc:d} l1acc={workload.packer_l1_acc:d}"


def _line(marker: str, value: Plan | Workload) -> str:
    return " ".join([marker, *(f"{name}={cell}" for name, cell in cells_of(value).items() if cell is not None)])


def _strategy(flow: Dataflow) -> str:
    shared = {feed.sharing for feed in (flow.a, flow.b) if uniform(feed.consumers > 1)}
    if flow.arrangement is Arrangement.BANKS:
        return "dram-sharded"
    if flow.sums_stay_in_dst:
        return "streamed"
    if Sharing.BROADCAST in shared:
        kind = "multicast"
    elif Sharing.CHAIN in shared:
        kind = "chained"
    else:
        kind = "blocked"
    return f"{kind}-split" if flow.b.writes_output else kind


def read_cfg_line(line: str) -> CfgLine:
    """Parse one LOGOS_MM_CFG line, by the letter of its grammar."""
    match = _CFG.fullmatch(line.strip())
    if not match:
        raise InputError(
            f"cannot read {reprlib.repr(line.strip())} as a cfg line; write LOGOS_MM_CFG strategy=S grid=XxY "
            'per_core=MxN out_block=MxN in0_block_w=K subblock=MxN origin="O" mesh=XxY sites=N, in that order'
        )
    values: dict[str, Any] = {name: text for name, text in match.groupdict().items() if text is not None}
    for name in values.keys() - {"strategy", "origin"}:
        numbers = tuple(map(int, values[name].split("x")))
        if name in ("grid", "mesh"):
            values[name] = Grid(*numbers)
        else:
            values[name] = numbers if len(numbers) == 2 else numbers[0]
    return CfgLine(**values)


def parse_cfg(text: str) -> dict[str, object]:
    """The table cells that the cfg, plan and workload lines in `text` give, be it a pasted line or a whole log."""
    if len(text) > MAX_TEXT_CHARS:
        raise InputError(f"the text is longer than {MAX_TEXT_CHARS:,} characters; keep only its LOGOS_MM_CFG line")
    cfg, plan, workload = (_only(marker, text) for marker in ("LOGOS_MM_CFG", "AUTOTUNE_PLAN", "AUTOTUNE_WORKLOAD"))
    if not cfg and not plan:
        raise InputError("found no LOGOS_MM_CFG or AUTOTUNE_PLAN line; paste one as a run printed it")
    cells: dict[str, object] = _cells(workload, Workload) if workload else {}
    # A line that was pasted into a shell between double quotes has lost its own.
    line = read_cfg_line(re.sub(r'origin=([^" ]+)', r'origin="\1"', cfg)) if cfg else None
    if line and line.mesh:
        cells["device_grid"] = Grid.parse(line.mesh, "mesh")
    sizes = _sizes(line) if line else {}
    if plan:
        return cells | _agreeing(sizes, _cells(plan, Plan))
    return (cells | sizes | _family_and_grid(line)) if line else cells


def _only(marker: str, text: str) -> str | None:
    """The line that starts at `marker`, single-spaced, whatever a logger put before it or an editor after it."""
    found = {" ".join(line.split()) for line in re.findall(rf"{marker}\b[^\r\n]*?(?=AUTOTUNE_[A-Z]|[\r\n]|\Z)", text)}
    if len(found) > 1:
        raise InputError(f"found {len(found)} different {marker} lines; keep the one that you mean")
    return found.pop() if found else None


def _cells(line: str, kind: type[Plan | Workload]) -> dict[str, object]:
    marker, *pairs = line.split()
    columns = {column.name: column.kind for column in columns_of(kind)}
    cells: dict[str, object] = {}
    for name, _, text in (pair.partition("=") for pair in pairs):
        if name not in columns or name in cells or not text:
            raise InputError(f"{marker} has {reprlib.repr(name)}; give each once, as name=value: {', '.join(columns)}")
        if parse := getattr(columns[name], "parse", None):
            cells[name] = parse(text, name)
        else:
            cells[name] = int(text) if re.fullmatch(_NUMBER, text) else text
    return cells


def _agreeing(sizes: dict[str, object], plan: dict[str, object]) -> dict[str, object]:
    for name, size in sizes.items():
        if plan.get(name, size) != size:
            raise InputError(
                f"{name} is {size} on the LOGOS_MM_CFG line and {reprlib.repr(plan[name])} on the AUTOTUNE_PLAN line; "
                "make them agree, or keep one line"
            )
    return sizes | plan


def _sizes(line: CfgLine) -> dict[str, object]:
    if not (line.per_core and line.out_block and line.subblock):
        return {}
    names = ("per_core_m", "per_core_n", "out_block_h", "out_block_w", "subblock_h", "subblock_w", "in0_block_w")
    return dict(zip(names, (*line.per_core, *line.out_block, *line.subblock, line.in0_block_w), strict=True))


def _family_and_grid(line: CfgLine) -> dict[str, object]:
    """The likeliest family, for a line that came without its AUTOTUNE_PLAN."""
    kind = line.strategy.removesuffix("-split")
    if kind not in _STRATEGIES:
        raise InputError(
            f"strategy {reprlib.repr(line.strategy)} is not one that autotune knows ({', '.join(_STRATEGIES)}); "
            "add an AUTOTUNE_PLAN line with family=, or give the plan as flags"
        )
    if kind == "streamed" and line.per_core in (None, (1, 1)):
        return {"family": Family.MULTICORE}
    if line.grid is None or line.per_core is None:
        if kind == "vendor":
            return {"family": Family.AUTO}
        raise InputError("the cfg line gives a strategy but no sizes; use one that runs from grid= to subblock=")
    blocks = line.grid
    mesh = line.mesh or line.grid
    if (k_splits := _k_splits(line, blocks, kind)) > 1:
        sharing = {"multicast": Sharing.BROADCAST, "blocked": Sharing.REPLICATED}.get(kind, Sharing.CHAIN)
        return _on(Family.CUSTOM, mesh) | {"k_splits": k_splits, "a_sharing": sharing, "b_sharing": sharing}
    if kind == "dram-sharded":
        return {"family": Family.DRAM_SHARDED}
    if kind == "chained" and 1 not in blocks:
        is_tall = blocks.y * line.per_core[0] > blocks.x * line.per_core[1]  # minimal then turns its grid
        fits_turned = _fits(Grid(blocks.y, blocks.x), mesh)
        return _on(Family.MINIMAL, blocks, turned=(is_tall and fits_turned) or not _fits(blocks, mesh))
    if blocks.x == 1 and _deals_whole_rows(line, kind):
        sizes = (Grid(x, y) for x in range(1, mesh.x + 1) for y in range(1, mesh.y + 1))
        return _on(Family.REUSE, next((grid for grid in sizes if grid.cores == line.sites), mesh))
    return _with_a_core_for_each_block(line, blocks, mesh, kind)


def _k_splits(line: CfgLine, blocks: Grid, kind: str) -> int:
    """The slices of K, which a line of ours shows as several sites for each block."""
    sites_per_block, spare = divmod(line.sites or blocks.cores, max(blocks.cores, 1))
    has_batches = kind == "streamed" or (kind == "blocked" and blocks.x == 1)  # whose blocks have sites of their own
    return sites_per_block if line.origin == "autotune" and not (spare or has_batches) else 1


def _fits(blocks: Grid, mesh: Grid) -> bool:
    return blocks.x <= mesh.x and blocks.y <= mesh.y


def _with_a_core_for_each_block(line: CfgLine, blocks: Grid, mesh: Grid, kind: str) -> dict[str, object]:
    """The family and grid of blocks that lie as a rectangle, or as one line that wraps around the mesh."""
    is_line = 1 in blocks and blocks.cores > 1 and (line.origin == "autotune" or not _fits(blocks, mesh))
    grid = wrapped(blocks.cores, mesh.x) if is_line else blocks
    turned = not (is_line or _fits(blocks, mesh))
    if kind in ("multicast", "vendor") or blocks.cores == 1:
        one_d = Family.MCAST_1D_IN0 if blocks.y == 1 else Family.MCAST_1D_IN1
        return _on(one_d if is_line else Family.MCAST_2D, grid, turned=turned)
    sharing = Sharing.CHAIN if kind == "chained" else Sharing.REPLICATED
    return _on(Family.CUSTOM, grid, turned=turned) | {"a_sharing": sharing, "b_sharing": sharing}


def _deals_whole_rows(line: CfgLine, kind: str) -> bool:
    """Whether a line with one column of blocks is `reuse`, which alone has more or fewer sites than blocks."""
    if line.grid and line.sites not in (None, line.grid.cores):
        return True
    return kind == "blocked" and line.origin == "autotune" and line.sites != 1 and line.out_block == line.per_core


def _on(family: Family, grid: Grid, *, turned: bool = False) -> dict[str, object]:
    grid_x, grid_y = reversed(grid) if turned else grid
    return {"family": family, "grid_x": grid_x, "grid_y": grid_y, "transpose_mcast": turned}
