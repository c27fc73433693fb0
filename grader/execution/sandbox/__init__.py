"""Runs students' code where it can hurt only its own score. See docs/sandbox.md."""
