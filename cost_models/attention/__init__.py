"""Scaled dot-product attention: its calls, plans, rules, L1 bytes and time."""
