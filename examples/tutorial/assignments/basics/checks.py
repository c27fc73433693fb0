from hypothesis import strategies as st

from grader import Gradient, assignment, exercise
from grader.strategies import dense

assignment("Softmax, k-means and scaling")

scores = dense(st.integers(2, 5))
labelled = scores.flatmap(lambda z: st.tuples(st.just(z), st.integers(0, len(z) - 1)))


@st.composite
def two_tables(draw):
    columns = draw(st.integers(1, 3))
    return draw(dense((draw(st.integers(2, 8)), columns))), draw(dense((draw(st.integers(1, 4)), columns)))


many_centres = st.tuples(dense((30, 2)), dense((9, 2)))


def fit_then_transform(Scaler, X, X_new):
    return Scaler().fit(X).transform(X_new)


exercise("softmax", scores, points=20)
exercise("cross_entropy", labelled, points=10)
exercise("cross_entropy_gradient", labelled, points=20, gradient=Gradient(of="cross_entropy", wrt="z"))
exercise("kmeans_step", two_tables(), points=30, returns=("labels", "new_centres"), cover=[many_centres])
exercise("Scaler", two_tables(), points=20, call=fit_then_transform)
