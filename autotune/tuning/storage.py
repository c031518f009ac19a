"""The search for the best way to store a weight that several calls share."""

from collections.abc import Mapping, Sequence

from autotune.model.picks import Cost, Pick, Storage
from autotune.search.choosing import winner
from autotune.search.loop import search, timed_by
from autotune.search.space import ListedSpace
from autotune.search.studies import new_study


def best_storage(offers: Mapping[Storage, Sequence[tuple[int, Pick]]], *, seed: int) -> Storage:
    """`offers` has, for each storage, what each group of calls would run under it, with the number of those calls."""
    totals = [_together(storage, picks) for storage, picks in offers.items()]
    space = ListedSpace(
        [{"storage": _in_words(each.storage)} for each in totals],
        prior_ns=[each.total_ns for each in totals],
        opening=[0],
    )
    history = search(space, timed_by(lambda at: totals[at].ranked_ns), new_study(space, seed=seed), len(totals))
    return winner([totals[at] for at in history.trials]).storage


def _in_words(storage: Storage) -> str:
    return "; ".join(f"{tensor} as {stored_as}" for tensor, stored_as in storage) or "as given"


def _together(storage: Storage, picks: Sequence[tuple[int, Pick]]) -> Pick:
    """All the calls as one pick, so that storages are ranked by the same rules as plans."""
    kernel_ns = sum(count * pick.cost.kernel_ns for count, pick in picks)
    move_ns = sum(count * pick.cost.move_ns for count, pick in picks)
    penalty = sum(count * pick.cost.kernel_ns * pick.cost.penalty for count, pick in picks) / kernel_ns
    return Pick(
        cells={},
        cost=Cost(kernel_ns, move_ns, penalty),
        error=max(pick.error for _, pick in picks),
        risk_count=sum(pick.risk_count for _, pick in picks),
        freedoms=frozenset().union(*(pick.freedoms for _, pick in picks)),
        storage=storage,
    )
