from grader import wrong_answer


@wrong_answer("Scaler", "the sample deviation", "You divide the variance by m - 1. Here it is divided by m.")
class SampleScaler:
    def fit(self, X):
        self.X = X
        return self

    def transform(self, X):
        return (X - self.X.mean(axis=0)) / self.X.std(axis=0, ddof=1)
