"""Reports on stored results: configs side by side, a model's total, and runs against each other."""
