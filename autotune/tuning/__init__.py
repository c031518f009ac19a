"""Tuning many workloads, safely enough to leave overnight."""
