"""What leaves the course: the students' folder, workflows and the Gradescope autograder."""
