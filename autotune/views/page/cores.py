"""A config's cores, senders and groups, for drawing."""

from typing import Any

from autotune.support.wording import counted
from codegen.lowering.cores import groups, working_cores
from cost_models.families.common.case import Case
from cost_models.plans.dataflow import Arrangement, Feed
from cost_models.vocabulary import Sharing


def core_map(case: Case) -> dict[str, Any]:
    """Cores are numbered row by row across the board. The first member of a group sends."""
    plan, flow, grid = case.plan, case.flow, case.board.grid
    cores = working_cores(plan, flow)
    operands = []
    for name, feed in (("a", flow.a), ("b", flow.b)):
        members = [[y * grid.x + x for x, y in group.members] for group in groups(name, flow, cores)]
        operands.append(
            {
                "name": name.upper(),
                "sharing": str(feed.sharing),
                "groups": members,
                "inPlace": feed.in_place,
                "story": _story(feed, len(members)),
            }
        )
    return {
        "grid": grid,
        "cores": [y * grid.x + x for x, y in cores],
        "operands": operands,
        "schematic": flow.arrangement is Arrangement.BANKS,
    }


def _story(feed: Feed, group_count: int) -> str:
    if not group_count:
        if feed.in_place:
            return "each core holds its own shard"
        return "each core reads its own " + ("copy" if feed.consumers > 1 else "part")
    kind = "chain" if feed.sharing is Sharing.CHAIN else "multicast group"
    sender = "the cores that hold its shards send in turn" if feed.in_place else "the marked core reads and sends"
    return f"{counted(group_count, kind)} of {int(feed.consumers)} cores; {sender}"
