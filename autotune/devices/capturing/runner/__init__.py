"""Runs inside the script's own Python, so it needs only ttnn and the standard library of Python 3.10.

It tells the tuner what happens through a file of events, one JSON line each, which outlives a crash.
"""
