"""The table vocabulary, and its files."""
