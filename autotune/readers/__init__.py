"""What users bring: tables, profiles, model configs, grids and pasted ttnn text."""
