"""Outside services: Canvas, GitHub, Classroom 50, Gradescope, and students' git repositories."""
