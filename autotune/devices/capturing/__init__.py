"""Running a user's script on a device: to record its ops, or to try it with the tuned calls."""
