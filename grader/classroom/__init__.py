"""A class run: the four steps for many students, in parallel, into one folder."""
