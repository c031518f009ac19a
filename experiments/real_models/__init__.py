"""Drivers that run other people's models on the mock, and the experiment that tunes them."""
