"""Fitting the cycle model's constants to timings. The only part of the model that needs scipy."""
