"""Timings of the grader on made-up classes, alone and beside its peers."""
