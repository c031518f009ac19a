"""Plans from less than a whole plan."""
