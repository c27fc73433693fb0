"""The exercises, and the inputs that they are checked on. Students need not read or change this file."""

import numpy as np
from hypothesis import strategies as st

from grader import Gradient, Term, assignment, exercise, variable, written
from grader.strategies import dense, number

assignment("Neural networks, layer by layer", packages=["scipy.special"], data=["curves.csv"])

SIZES, CLASSES, LONG = st.sampled_from([2, 3, 1, 4]), st.sampled_from([3, 2, 4]), st.just(110)


@st.composite
def arrays(draw, *shapes, scale=2, **sizes):
    """An array for each shape, which is written in letters, such as "mn". "y" stands for m labels below c."""
    lengths = {letter: draw(sizes.get(letter, CLASSES if letter == "c" else SIZES)) for letter in "mnkc"}
    labels = dense(lengths["m"], 0, lengths["c"] - 0.01).map(lambda drawn: drawn.astype(int))
    return tuple(
        draw(labels if shape == "y" else dense(tuple(map(lengths.get, shape)), -scale, scale))
        for shape in shapes
    )


def corners(*shapes):
    """Each axis in turn is long."""
    letters = sorted(set("".join(shapes)) - {"y"})
    return [arrays(*shapes, **dict.fromkeys(letters, st.just(2)) | {letter: LONG}) for letter in letters]


exercise(
    "nets.layers:affine_forward",
    arrays("mn", "nk", "k"),
    points=5,
    cases=20,
    cover=corners("mn", "nk", "k"),
    call=lambda affine_forward, x, w, b: affine_forward(x, w, b)[0],
)
exercise(
    "nets.layers:affine_backward",
    arrays("mn", "nk", "k", "mk"),
    points=10,
    cases=20,
    cover=corners("mn", "nk", "k", "mk"),
    call=lambda backward, x, w, b, dout, *, affine_forward: backward(dout, affine_forward(x, w, b)[1]),
    returns=("dx", "dw", "db"),
    gradient=Gradient("affine_forward", ("x", "w", "b"), upstream="dout"),
)
exercise(
    "nets.layers:relu_forward",
    arrays("mn"),
    points=5,
    cases=20,
    cover=[*corners("mn"), arrays("mn", scale=1000)],
    call=lambda relu_forward, x: relu_forward(x)[0],
)
exercise(
    "nets.layers:relu_backward",
    arrays("mn", "mn"),
    points=5,
    cases=20,
    cover=corners("mn", "mn"),
    call=lambda backward, x, dout, *, relu_forward: backward(dout, relu_forward(x)[1]),
    gradient=Gradient("relu_forward", "x", upstream="dout"),
)


@st.composite
def large_scores(draw):
    """Each row is far from 0, one up and the next down, though its own scores are close together."""
    scores, y = draw(arrays("mc", "y", m=st.just(2)))
    return scores + np.array([[800], [-800]]), y


exercise(
    "nets.layers:softmax_loss",
    arrays("mc", "y"),
    points=15,
    cases=20,
    cover=[*corners("mc", "y"), large_scores()],
    returns=("loss", "dscores"),
    gradient=Gradient("softmax_loss", (None, "scores")),
)


def is_inverted_dropout(masks, expected, shape, keep):
    """Any generator will do. A right answer falls outside these bounds less than once in 10**8 tries."""
    kept = (masks != 0).reshape(len(masks), -1)
    assert abs(kept.mean() - keep) < 3.2 / kept.size**0.5, "The share of entries that you keep is not keep."
    assert np.allclose(masks[masks != 0], 1 / keep, 1e-4), "An entry that is kept must be 1 / keep."
    assert keep == 1 or (kept != kept[0]).any(axis=0).all(), "Each call must draw a new mask."
    assert keep == 1 or len(set(map(bytes, kept.T))) == kept.shape[1], "Draw each entry on its own."


exercise(
    "nets.layers:dropout_mask",
    st.tuples(st.tuples(SIZES, SIZES), st.sampled_from([0.8, 0.25, 0.5, 0.7])),
    points=10,
    cases=10,
    cover=[st.just(((2, 3), 1.0)), st.just(((3, 4), 0.8))],
    call=lambda dropout_mask, shape, keep: np.array(
        [np.array(dropout_mask(shape, keep)) for _ in range(100)]
    ),
    judge=is_inverted_dropout,
    seeded=True,
)


@st.composite
def networks(draw, **sizes):
    *weights, X, y, noise = draw(arrays("nk", "k", "kc", "c", "mn", "y", "mk", scale=1, **sizes))
    mask = draw(st.sampled_from([np.ones(noise.shape), 2.0 * (noise > 0), 1.25 * (noise > -0.6)]))
    return dict(zip(("W1", "b1", "W2", "b2"), weights, strict=True)), X, y, mask, draw(number(0, 3))


exercise(
    "nets.model:TwoLayerNet.scores",
    networks().map(lambda case: case[:2]),
    points=5,
    cases=20,
    cover=[networks(m=LONG).map(lambda case: case[:2])],
    call=lambda TwoLayerNet, params, X: TwoLayerNet(params).scores(X),
)
exercise(
    "nets.model:TwoLayerNet.loss",
    networks(),
    points=20,
    cases=30,
    cover=[networks(m=LONG)],
    call=lambda TwoLayerNet, params, X, y, mask, lambda_: TwoLayerNet(params, lambda_).loss(X, y, mask),
    returns=("loss", "grads"),
    terms=[Term("data", "softmax term", weight=2), Term("penalty", "penalty", off={"lambda_": 0})],
    gradient=Gradient("TwoLayerNet.loss", (None, "params")),
)


def on_a_script(early_stopping, losses, patience):
    """Each epoch adds (1, -1) to params["w"], and the validation losses are read from a list."""
    params, script = {"w": np.zeros(2)}, [np.inf, *losses]

    def train_epoch(params):
        params["w"] += (1, -1)

    def validation_loss(params):
        return script[int(params["w"][0])]

    best_params, epochs = early_stopping(params, train_epoch, validation_loss, patience, len(losses))
    return best_params, epochs


exercise(
    "nets.training:early_stopping",
    st.tuples(dense(st.integers(1, 12), 0.1, 5), st.sampled_from([2, 1, 3, 4])),
    points=10,
    cases=40,
    cover=[
        st.just((np.array([3.0, 2, 2, 2, 1]), 2)),  # a tie is no improvement
        st.just((np.array([3.0, 4, 2, 4, 1, 4, 4, 0]), 2)),  # an improvement starts the count again
    ],
    cover_once=[st.just((np.linspace(5000, 1, 2200), 3))],
    call=on_a_script,
    returns=("best_params", "epochs"),
)
variable("gap_at_best", points=5)
written("which_remedy", points=10)
