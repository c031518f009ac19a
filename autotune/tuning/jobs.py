"""From a listing's rows to the distinct workloads that need tuning."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace

from autotune.graph.wiring import Op, live_l1_bytes, mismatches, wire
from autotune.readers.links import Links
from autotune.readers.listing import Listing
from autotune.tables.rows import board_cells
from autotune.tuning.uses import Config, Use, uses_of
from cost_models.columns import cells_of
from cost_models.errors import InputError
from cost_models.plans.plan import Plan
from cost_models.problem.hardware import Board
from cost_models.problem.workload import Workload
from cost_models.versions import field_defaults, identity

SHARED_SEARCH_L1 = 0.1  # calls share a search if the roomiest has at most this share more free L1 than the tightest
_DEFAULTS = field_defaults(Board, Workload, Plan)


@dataclass(frozen=True, kw_only=True)
class Job:
    """One distinct workload on one board."""

    workload: Workload
    board: Board
    ran: tuple[Config, ...] = ()  # the configs that its rows give, which the winner is compared with
    b_is_weight: bool = True
    is_linked: bool = False  # its pick depends on its neighbours', so its alternatives are kept
    spare_bytes: int = 0  # the L1 that the roomiest of its calls has beyond the board's

    @property
    def key(self) -> str:
        """Names the job's saved result."""
        own = {name: cell for name, cell in vars(self).items() if name not in ("workload", "board", "ran")}
        ran = [identity(cells_of(each.plan) | each.origin, _DEFAULTS) for each in self.ran]
        cells = board_cells(self.board) | cells_of(self.workload) | own | {"ran": ran or None}
        return identity(cells, _DEFAULTS | field_defaults(Job))[:20]


@dataclass(frozen=True, kw_only=True)
class Work:
    """What a sweep has to do. `ops` is empty unless tensors' names join its rows."""

    jobs: list[Job]
    uses: list[Use]
    ops: list[Op]
    links: Links
    notes: list[str]

    @property
    def is_captured(self) -> bool:
        return bool(self.links.sites)


def work_of(listing: Listing, defaults: Mapping[str, object]) -> Work:
    """The jobs are in order of first appearance, and there is a use for every row. `defaults` fill empty cells."""
    uses, notes = uses_of(listing, defaults)
    links, matmuls = listing.links, [use.matmul for use in uses if use.matmul]
    ops = wire(matmuls, links) if links.sites or any(each.a or each.b or each.out for each in matmuls) else []
    if ops:
        uses = _in_their_model(uses, ops, is_captured=bool(links.sites))
    if not links.ops and (odd := mismatches(ops)):
        notes.append(
            f"{len(odd):,} rows, such as {uses[odd[0].row].place}, take their A in another shape, format or memory "
            "than the row that makes it: some other op is assumed to lie between."
        )
    levels = _levels(uses) if ops else {}
    places: dict[Job, int] = {}
    configs: dict[int, dict[Config, int]] = defaultdict(dict)
    for use in uses:
        if each := use.matmul:
            level, spare_bytes = levels.get(each.row, (each.board.l1_reserved_bytes, 0))
            job = Job(
                workload=each.workload,
                board=each.board.with_overrides(l1_reserved_bytes=level) if ops else each.board,
                b_is_weight=use.b_is_weight or each.workload.b_batched,
                is_linked=bool(ops),
                spare_bytes=spare_bytes,
            )
            at = places.setdefault(job, len(places))
            ran_index = configs[at].setdefault(use.config, len(configs[at])) if use.config else None
            uses[each.row] = replace(use, job=at, ran_index=ran_index)
    if not places:
        raise InputError(f"none of the {len(uses):,} rows can be used; {uses[0].place}: {uses[0].error}")
    jobs = [replace(job, ran=tuple(configs[at])) for job, at in places.items()]
    return Work(jobs=jobs, uses=uses, ops=ops, links=links, notes=notes)


def _in_their_model(uses: Sequence[Use], ops: Sequence[Op], *, is_captured: bool) -> list[Use]:
    """A capture has recorded the L1 that is live. Twins are tuned for the tightest place among them."""
    live = {} if is_captured else live_l1_bytes(ops)
    reserved: dict[Hashable, int] = defaultdict(int)
    moves_b = set()
    for op in ops:
        if each := op.matmul:
            twins = uses[each.row].twins
            reserved[twins] = max(reserved[twins], each.board.l1_reserved_bytes + live.get(each.row, 0))
            moves_b |= set() if op.weight else {twins}
    placed = []
    for use in uses:
        if use.matmul and reserved[use.twins] >= use.matmul.chip.l1_free_bytes:
            error = f"the other tensors that are live in L1 at this row take {reserved[use.twins]:,} bytes of each core"
            placed.append(replace(use, matmul=None, error=f"{error}, which is all of it; keep fewer there"))
        elif use.matmul:
            is_weight = use.b_is_weight and use.twins not in moves_b
            placed.append(replace(use, reserved_bytes=reserved[use.twins], b_is_weight=is_weight))
        else:
            placed.append(use)
    return placed


def _levels(uses: Sequence[Use]) -> dict[int, tuple[int, int]]:
    """For each row, the reserved L1 that it is searched with, and how much less some call of that search has."""
    alike: dict[tuple[Workload, Board], list[tuple[int, int]]] = defaultdict(list)
    for use in uses:
        if use.matmul:
            alike[use.matmul.workload, use.matmul.chip].append((use.reserved_bytes, use.matmul.row))
    levels: dict[int, tuple[int, int]] = {}
    for (_, chip), rows in alike.items():
        rows.sort()
        while rows:
            level, shared = rows[-1][0], []
            while rows and level - rows[-1][0] <= SHARED_SEARCH_L1 * (chip.l1_free_bytes - level):
                shared.append(rows.pop())
            levels |= {row: (level, level - shared[-1][0]) for _, row in shared}
    return levels
