"""What a pick should save a node: the share that is predicted, of the time that was measured."""

from typing import NamedTuple

from autotune.model.nodes import Node
from autotune.model.picks import Pick
from autotune.model.tuned import Decision

DOUBTFUL_RATIO = 1.5  # between the measured and the predicted time of the config that ran


class Saving(NamedTuple):
    """What a pick saves a node, over all its calls. The fields are columns of the table of layers."""

    before_ns: float
    after_ns: float
    saved_ns: float | None = None  # None where there is nothing to compare with
    saved_low_ns: float | None = None
    saved_high_ns: float | None = None
    doubt: str | None = None  # why the range was widened


def baseline_of(node: Node, decision: Decision) -> Pick | None:
    return decision.baselines[decision.calls.job.baselines.index(node.baseline)]


def is_change(node: Node, decision: Decision, pick: Pick | None) -> bool:
    """Among calls that share a pick, one may have that very config already."""
    return pick is not None and pick.speedups[decision.calls.job.baselines.index(node.baseline)] != (1, 1, 1)


def saving(node: Node, decision: Decision, pick: Pick | None) -> Saving:
    """What the pick saves the node. With no pick, the node stays as it is."""
    baseline = baseline_of(node, decision)
    if baseline is None:
        own_ns = node.measured_ns or (shown.total_ns if (shown := pick or decision.shown) else 0)
        return Saving(own_ns, own_ns)
    measured_ns = node.measured_ns or baseline.cells["timed_ns"]
    before_ns = measured_ns or baseline.predicted_ns
    doubt = _doubt(node, baseline)
    if not (pick and is_change(node, decision, pick)):
        return Saving(before_ns, before_ns, 0, 0, 0, doubt)
    speedup = pick.speedups[decision.baselines.index(baseline)]
    assert speedup
    if pick.is_timed and measured_ns:
        after_ns, ends_ns, doubt = pick.total_ns, [pick.total_ns], None
    else:
        after_ns = before_ns / speedup.ratio
        ends_ns = [before_ns / speedup.low, before_ns / speedup.high]
        if doubt:  # it may take as long as now, or as long as is predicted
            ends_ns += [before_ns, *(pick.total_ns * speedup.ratio / end for end in (speedup.low, speedup.high))]
    saved_ns, low_ns, high_ns = (node.count * (before_ns - each) for each in (after_ns, max(ends_ns), min(ends_ns)))
    return Saving(before_ns, after_ns, saved_ns, low_ns, high_ns, doubt)


def _doubt(node: Node, baseline: Pick) -> str | None:
    doubts, cells = [], baseline.cells
    if node.measured_ns and max(ratio := node.measured_ns / baseline.predicted_ns, 1 / ratio) > DOUBTFUL_RATIO:
        doubts.append(f"it took {ratio:.2g} times what is predicted for its config")
    counts = (None, cells["cores"], cells["grid_x"] * cells["grid_y"])
    if node.baseline and node.baseline.is_guess and node.cores_used not in counts:
        doubts.append(f"its config is a guess on {cells['cores']} cores, and the profile shows {node.cores_used}")
    return "; ".join(doubts) or None
