"""Notebook assignments: reading Otter's and nbgrader's source notebooks, and building from them."""
