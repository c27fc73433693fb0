"""Arguments and answers: taking any value apart, sending it, comparing it and showing it."""
