"""What each command shows: a function from its result to blocks."""
