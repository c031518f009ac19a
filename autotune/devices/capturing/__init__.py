"""Running a user's script on the mock device: to record its matmuls, or to try it with the tuned ones."""
