"""The values on the one path through the code: a reader makes a `Model`, a search `Pick`s, and a sweep a `Tuned`."""
