"""The two-level search: Optuna picks outer choices, and numpy scores every blocking under each."""
