"""`grader verify`: tests an assignment's own checks."""
