"""What a student is told about an answer that is not right."""
