"""From a `Model` to a `Tuned`: a search for each distinct call, the choice across calls, and what is made of it."""
