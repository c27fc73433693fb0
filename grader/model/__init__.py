"""The data that the rest of the grader passes around, and the formats in which it is stored."""
