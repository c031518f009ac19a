"""What autotune writes, and how every release reads it again."""
