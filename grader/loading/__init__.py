"""Loading a student's file: only what the graded functions need is run, and the rest is survived."""
