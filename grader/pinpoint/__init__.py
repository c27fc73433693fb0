"""Finds the line of a wrong answer at which a small change makes every public case pass."""
