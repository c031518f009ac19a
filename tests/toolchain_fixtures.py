"""Fixtures for tests that need the vendor toolchain."""
