"""A module for each command's function."""
