"""Otter-Grader, nbgrader and numgrader on the same work in one run."""
