"""`grader.check()`: the public checks, on the functions of a running notebook."""
