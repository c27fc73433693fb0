"""Drawing an exercise's cases, and working out all that is stored with them."""
