"""Step 2: a student's code is loaded and called, in a process of its own."""
