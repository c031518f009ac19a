"""All that is particular to the pinned releases of TT-Metalium, ttnn and wolfpine. The packages are never changed."""
