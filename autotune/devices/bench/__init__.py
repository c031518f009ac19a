"""Running single configs on a device, in a process that keeps it open."""
