"""Tuning by measured times, which a device or a table of recorded timings gives."""
