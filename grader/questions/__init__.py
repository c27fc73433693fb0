"""The kinds of question, one in each module. `grader.model.question` says what a question must do."""
