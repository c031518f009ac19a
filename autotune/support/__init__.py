"""Files, processes, units and wording: plumbing that every layer above shares."""
