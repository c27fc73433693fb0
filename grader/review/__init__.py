"""`grader review`: the web application in which staff mark answers and settle flags."""
