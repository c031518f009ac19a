"""Runs inside the script's own Python, and in each Python that it starts. So it needs only the library of Python 3.10.

It tells the tuner what happens through files of events, one JSON line each, which outlive a crash. Modules that need
ttnn are imported once the script itself has imported it.
"""
