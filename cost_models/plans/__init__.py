"""The values that describe a plan and what it does."""
