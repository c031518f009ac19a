"""Tuning with a device in the loop. The space, the strategy and the measurement are kept apart."""
