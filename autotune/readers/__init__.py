"""What users bring: tables, profiles, captures, model configs and grids, which become a `Model`, and pasted text."""
