"""The cycle model: how long a plan, a move or a collective takes, why, and how far to trust that."""

from cost_models.cycles.estimates import Estimate, estimate, kernel_ns, roofline_ns, sharing_effects, speedup_range
from cost_models.cycles.evidence import Strength, risk
from cost_models.cycles.moves import move_ns

__all__ = [
    "Estimate",
    "Strength",
    "estimate",
    "kernel_ns",
    "move_ns",
    "risk",
    "roofline_ns",
    "sharing_effects",
    "speedup_range",
]
