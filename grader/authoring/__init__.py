"""What an author does to an assignment: start, build, verify and release it."""
