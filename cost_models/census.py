"""What a plan's program is made of, counted from its dataflow without building it."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Census:
    buffer_templates: int  # distinct buffers, before placement
    fifos: int  # their instances on all cores
    semaphores: int
    barrier_semaphores: int
    mcast_groups: int
    kernels: int  # distinct sources
    sites: int
