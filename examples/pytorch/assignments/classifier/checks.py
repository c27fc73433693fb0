import torch
from hypothesis import strategies as st

from grader import assignment, exercise, with_weights
from grader.strategies import dense, number

assignment("A classifier in PyTorch", packages=["torch"])
seeds = st.integers(0, 1000)


@st.composite
def examples(draw, scale=3):
    """Rows of float32, and for each a label that is less than their length."""
    rows, columns = draw(st.integers(1, 6)), draw(st.integers(2, 4))
    labels = draw(st.lists(st.integers(0, columns - 1), min_size=rows, max_size=rows))
    return torch.tensor(draw(dense((rows, columns), -scale, scale))).float(), torch.tensor(labels)


def loss_and_gradient(cross_entropy, logits, labels):
    loss = cross_entropy(logits.requires_grad_(), labels)
    return loss, torch.autograd.grad(loss, logits)[0]


def logits_of(Classifier, x, seed):
    return with_weights(Classifier(x.shape[1], 5, 3), seed)(x)


def two_steps(train_step, x, labels, rate, seed):
    """The second step shows whether the first one's gradients were cleared."""
    model = with_weights(torch.nn.Linear(x.shape[1], x.shape[1]), seed)
    losses = [train_step(model, x, labels, rate) for _ in range(2)]
    return losses, model.weight, model.bias


exercise(
    "cross_entropy",
    examples(),
    points=30,
    cases=30,
    cover=[examples(scale=200)],
    call=loss_and_gradient,
    returns=("loss", "gradient"),
)
exercise(
    "Classifier", st.tuples(examples().map(lambda pair: pair[0]), seeds), points=30, cases=20, call=logits_of
)
exercise(
    "train_step",
    st.tuples(examples(), number(0.05, 0.5), seeds).map(lambda drawn: (*drawn[0], *drawn[1:])),
    points=40,
    cases=10,
    call=two_steps,
    returns=("losses", "weight", "bias"),
)
