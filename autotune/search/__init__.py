"""Finding the best plan for one call: Optuna picks outer choices, and numpy scores every blocking under each."""
