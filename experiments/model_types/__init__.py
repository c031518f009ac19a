"""Which model types the patterns reproduce exactly. See `__main__.py`."""
