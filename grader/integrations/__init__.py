"""What runs on GitHub, GitLab, Classroom 50 and Gradescope."""
