"""Outside services, one file each: GitHub, Classroom 50, Gradescope, and students' git repositories."""
