"""What is to be tuned, and on which hardware."""
