"""Trains your network on made-up data, with and without each remedy. Run `python experiment.py`."""

import numpy as np
from nets.layers import dropout_mask, softmax_loss
from nets.model import TwoLayerNet
from nets.training import early_stopping

FEATURES, HIDDEN, CLASSES = 10, 40, 3
RATE, UPDATES, EPOCHS = 0.3, 10, 100  # an epoch is so many updates
REMEDIES = {
    "none": {},
    "L2 penalty": {"lambda_": 3},
    "dropout": {"keep": 0.2},
    "early stopping": {"patience": 5},
}


def examples(m, generator):
    """Feature i tends to be large in class i. The other features are pure noise."""
    X, y = generator.normal(0, 1, (m, FEATURES)), np.arange(m) % CLASSES
    X[np.arange(m), y] += 1.8
    return X, y


def train(lambda_=0.0, keep=1.0, patience=None, seed=0):
    """Return the losses on the training, validation and test sets, as a row for each epoch and at the end."""
    generator = np.random.default_rng(seed)
    np.random.seed(seed)
    sets = (X, y), validation, _ = [examples(m, generator) for m in (60, 200, 1000)]
    params = {
        "W1": generator.normal(0, FEATURES**-0.5, (FEATURES, HIDDEN)),
        "b1": np.zeros(HIDDEN),
        "W2": generator.normal(0, HIDDEN**-0.5, (HIDDEN, CLASSES)),
        "b2": np.zeros(CLASSES),
    }
    history = []

    def loss_on(params, X, y):
        return softmax_loss(TwoLayerNet(params).scores(X), y)[0]

    def train_epoch(params):
        for _ in range(UPDATES):
            _, grads = TwoLayerNet(params, lambda_).loss(X, y, dropout_mask((len(y), HIDDEN), keep))
            for name in params:
                params[name] -= RATE * grads[name]
        history.append([loss_on(params, *one) for one in sets])

    if patience:
        params, _ = early_stopping(
            params, train_epoch, lambda now: loss_on(now, *validation), patience, EPOCHS
        )
    else:
        for _ in range(EPOCHS):
            train_epoch(params)
    return np.array(history), [loss_on(params, *one) for one in sets]


if __name__ == "__main__":
    print(f"{'remedy':16}{'epochs':>8}{'training':>12}{'validation':>12}{'test':>12}")
    for remedy, settings in REMEDIES.items():
        history, losses = train(**settings)
        print(f"{remedy:16}{len(history):8}" + "".join(f"{loss:12.3f}" for loss in losses))
