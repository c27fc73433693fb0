"""Grading one submission: collect its answers, score them, and explain them."""
