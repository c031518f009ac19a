"""Whether a plan may run: the verdict of the rules, its use of L1, and warnings."""
