"""Seeded random cases, and drivers of a real ttnn, which both the tests and the experiments use. Not installed."""
