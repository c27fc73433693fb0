from grader import wrong_answer, wrong_term


@wrong_term("cost", "penalty", "an L1 penalty", "Your penalty adds up absolute values.")
def absolute(w, y, lambda_):
    return lambda_ * abs(w).sum() / len(y)


@wrong_answer("summary", "the least for the largest", "You give the least entry as the largest.")
def least(x):
    return {"total": x.sum(), "largest": x.min(), "size": len(x)}
