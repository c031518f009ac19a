"""A verified program as the text of a bundle."""
