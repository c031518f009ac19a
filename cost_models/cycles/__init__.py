"""The cycle model: how long a plan takes, and why."""

from cost_models.cycles.estimates import Estimate, estimate, kernel_ns, roofline_ns, sharing_effects

__all__ = ["Estimate", "estimate", "kernel_ns", "roofline_ns", "sharing_effects"]
