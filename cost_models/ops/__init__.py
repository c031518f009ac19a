"""The device ops of a model that are priced but not tuned."""
