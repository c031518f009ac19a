"""What follows from the names of a table's tensors: which are weights, and which are live in L1 at each row."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

from autotune.model.listing import Listing
from autotune.model.nodes import Model, Node, Weight
from autotune.support.listed import listed
from cost_models.plans.sharding import declared_layout
from cost_models.problem.hardware import Board
from cost_models.problem.tensors import TensorSpec
from cost_models.problem.workload import Workload


@dataclass(eq=False)
class _Life:
    """One value of a name. Times are places in a run of the model."""

    first: int
    last: int
    spec: TensorSpec | None = None  # as the first matmul to touch it declares it
    is_made: bool = False


def joined_model(listing: Listing, nodes: Sequence[Node], notes: Sequence[str] = ()) -> Model:
    """A `b_tensor` that nothing makes is one weight wherever its name stands. Other names hold within a scenario."""
    runs: dict[tuple[str | None, Board], list[int]] = defaultdict(list)
    for at, node in enumerate(nodes):
        runs[node.scenario, node.chip].append(at)
    joined = list(nodes)
    weights: dict[str, Weight] = {}
    said = list(notes)
    for places in runs.values():
        run = _with_weights([nodes[at] for at in places], weights)
        if any(name for node in run for name in (*node.reads, *node.makes)):
            lives = _lives(run)
            said += _notes_on_order(run, lives)
            run = _with_live_l1(run, lives)
        for at, node in zip(places, run, strict=True):
            joined[at] = node
    said += _notes_on_weights(joined)
    return Model(listing=listing, nodes=tuple(joined), weights=weights, notes=tuple(dict.fromkeys(said)))


def _with_weights(run: Sequence[Node], weights: dict[str, Weight]) -> list[Node]:
    """Adds the run's weights to `weights`. A name stands for as many tensors as the least count of its rows."""
    activations = {name for node in run for name in (*(node.reads[:1] if node.row is not None else ()), *node.makes)}
    found = []
    for node in run:
        if isinstance(workload := node.op, Workload):
            name = node.reads[1]
            if name not in activations if name else not workload.b_batched:
                b = workload.tensors["b"]
                key = f"{name} {b.rows}x{b.columns} on {node.board.name}" if name else f"row {node.row}"
                copies = min(node.count, weights[key].copies) if key in weights else node.count
                weights[key] = Weight(name=name or None, copies=copies)
                node = replace(node, weight=key)
        found.append(node)
    return found


def _specs(node: Node) -> dict[str, TensorSpec]:
    return node.op.tensors if isinstance(node.op, Workload) else {}


def _lives(run: Sequence[Node]) -> list[list[_Life]]:
    """For each node, the tensors that it reads and makes, but for its weight."""
    latest: dict[str, _Life] = {}
    touched = []
    for time, node in enumerate(run):
        specs, own = _specs(node), []
        for place, name in enumerate(node.reads[:1] if node.weight else node.reads):
            if not name or name not in latest:
                latest[name] = _Life(time, time)
            life = latest[name]
            life.last, life.spec = time, life.spec or (specs["ab"[place]] if specs else None)
            own.append(life)
        for name in node.makes:
            latest[name] = _Life(time, time, specs.get("out"), is_made=True)
            own.append(latest[name])
        touched.append(own)
    return touched


def _with_live_l1(run: Sequence[Node], lives: Sequence[Sequence[_Life]]) -> list[Node]:
    """Each row's board reserves what the other rows' tensors take of each core's L1, as they are declared."""
    chip = run[0].chip
    sizes = {life: _l1_bytes(life.spec, chip) for own in lives for life in own}
    resident = {node.weight: _l1_bytes(_specs(node)["b"], chip) for node in run if node.weight and node.reads[1]}
    changes = [sum(resident.values())] + [0] * len(run)
    for life, size in sizes.items():
        changes[life.first] += size
        changes[life.last + 1] -= size
    found = []
    for node, own, live in zip(run, lives, accumulate(changes), strict=False):
        others = live - sum(sizes[life] for life in set(own)) - resident.get(node.weight or "", 0)
        found.append(_reserving(node, node.board.l1_reserved_bytes + others) if others and node.workload else node)
    return found


def _reserving(node: Node, reserved_bytes: int) -> Node:
    if reserved_bytes < node.chip.l1_free_bytes:
        return replace(node, board=node.board.with_overrides(l1_reserved_bytes=reserved_bytes))
    error = f"the other tensors that are live in L1 at this row take {reserved_bytes:,} bytes of each core"
    return replace(node, count=0, error=f"{error}, which is all of it; keep fewer there")


def _l1_bytes(spec: TensorSpec | None, board: Board) -> int:
    return int(declared_layout(spec, board).l1_bytes(spec, board)) if spec and spec.memory.in_l1 else 0


def _notes_on_order(run: Sequence[Node], lives: Sequence[Sequence[_Life]]) -> Iterator[str]:
    makers = {name: time for time, node in reversed(list(enumerate(run))) for name in node.makes if name}
    rows = [(time, node, own) for time, (node, own) in enumerate(zip(run, lives, strict=True)) if _specs(node)]
    early = [(node, name) for time, node, _ in rows for name in node.reads if makers.get(name, -1) > time]
    if early:
        node, name = early[0]
        yield (
            f"{len(early):,} tensors are read above the row that makes them, such as {name} on {node.place}. Rows run "
            "in the order in which they stand, so those are taken to come from outside; reorder the rows to join them."
        )
    if odd := [node for _, node, own in rows if own[0].is_made and _differs(own[0].spec, _specs(node)["a"])]:
        yield (
            f"{len(odd):,} rows, such as {odd[0].place}, take their A in another shape, format or memory "
            "than the row that makes it: some other op is assumed to lie between."
        )


def _differs(made: TensorSpec | None, taken: TensorSpec) -> bool:
    return any(getattr(made, name) != getattr(taken, name) for name in ("rows", "columns", "dtype", "memory"))


def _notes_on_weights(nodes: Sequence[Node]) -> Iterator[str]:
    shapes, layouts = defaultdict(set), defaultdict(set)
    for node in nodes:
        if node.weight and node.reads[1]:
            b = _specs(node)["b"]
            shapes[node.reads[1]].add((b.rows, b.columns))
            layouts[node.reads[1], node.weight].add(b)
    if several := [name for name, each in shapes.items() if len(each) > 1]:
        yield f"These weights have several shapes, and each is taken as a weight of its own: {listed(several)}."
    if twice := [name for (name, _), each in layouts.items() if len(each) > 1]:
        yield f"The input stores these weights in two layouts or formats, and both copies are kept: {listed(twice)}."
