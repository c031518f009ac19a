"""Files, processes and units: plumbing that knows nothing of matmuls."""
