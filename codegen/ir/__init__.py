"""The spatial program, which the verifier checks and the printers read."""
