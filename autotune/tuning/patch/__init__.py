"""`changes.patch`: the smallest edits of the user's source that apply a sweep's result."""
