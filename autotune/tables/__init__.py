"""The columns of our tables, their rows as values, and their files."""
