"""Grades back to a course site, in the file that the instructor downloaded from it."""
