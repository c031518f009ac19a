"""From a plan to a spatial program."""
