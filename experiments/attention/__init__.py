"""The studies behind attention's rules and its cycle model."""
