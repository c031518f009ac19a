"""The program that the user's own ttnn Python runs. It needs only Python 3.10, numpy and ttnn, and not autotune."""
