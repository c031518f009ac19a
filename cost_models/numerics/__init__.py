"""How far a plan's result lies from the exact product: a formula for the search, and an emulator for real tensors."""
