"""Plans as ttnn calls, in Python source."""
