"""Whether an answer, and each of its terms, is right."""
