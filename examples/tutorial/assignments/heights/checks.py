from grader import variable, written

variable("gap", points=2)
written("why", points=3, prompt="Why is the mean above the median?")
