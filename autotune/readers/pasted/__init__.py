"""Pasted text: other dialects become Python, `ast` parses that, and its values become cells. Nothing is run."""
