"""What `build` stores, and reading it back."""
