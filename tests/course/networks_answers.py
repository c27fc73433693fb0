"""Made-up answers to `networks`: right ones in several styles, and slips in the reference."""

from support.commands import ROOT

SOLUTIONS = ROOT / "solutions/networks"
REFERENCE = {
    path.relative_to(SOLUTIONS).as_posix(): path.read_text("utf-8") for path in SOLUTIONS.rglob("*.py")
}

LOOPS = {
    "nets/layers.py": """
import math
import random

import numpy as np


def affine_forward(x, w, b):
    out = np.zeros((len(x), len(b)))
    for i in range(len(x)):
        for j in range(len(b)):
            out[i, j] = sum(x[i, l] * w[l, j] for l in range(len(w))) + b[j]
    return out, {"input": x, "weights": w, "bias": b}


def affine_backward(dout, cache):
    x, w = cache["input"], cache["weights"]
    dx, dw, db = np.zeros_like(x), np.zeros_like(w), np.zeros_like(cache["bias"])
    for i in range(len(x)):
        dx[i] = w.dot(dout[i])
        dw += np.outer(x[i], dout[i])
        db += dout[i]
    return dx, dw, db


def relu_forward(x):
    out = x.copy()
    out[x < 0] = 0
    return out, {"negative": x < 0}


def relu_backward(dout, cache):
    return np.where(cache["negative"], 0, dout)


def softmax_loss(scores, y):
    loss, dscores = 0, np.zeros(scores.shape)
    for i, row in enumerate(scores):
        top = max(row)
        exps = [math.exp(score - top) for score in row]
        total = sum(exps)
        loss -= math.log(exps[y[i]] / total) / len(y)
        for j in range(len(row)):
            dscores[i, j] = (exps[j] / total - (j == y[i])) / len(y)
    return loss, dscores


def dropout_mask(shape, keep):
    draws = [0 if random.random() > keep else 1 / keep for _ in range(math.prod(shape))]
    return np.reshape(draws, shape)
""",
    "nets/training.py": """
import copy


def early_stopping(params, train_epoch, validation_loss, patience, max_epochs):
    best, lowest, waited, epochs = None, None, 0, 0
    while epochs < max_epochs and waited < patience:
        train_epoch(params)
        epochs += 1
        waited += 1
        if lowest is None or validation_loss(params) < lowest:
            best, lowest, waited = copy.deepcopy(params), validation_loss(params), 0
    return best, epochs
""",
}

LIBRARIES = {
    "nets/layers.py": """
from types import SimpleNamespace

import numpy as np
from scipy.special import log_softmax

generator = np.random.default_rng()


def affine_forward(x, w, b):
    return np.einsum("il,lj->ij", x, w) + b, SimpleNamespace(x=x, w=w)


def affine_backward(dout, cache):
    return [np.einsum("ij,lj->il", dout, cache.w), np.einsum("il,ij->lj", cache.x, dout), dout.sum(0)]


def relu_forward(x):
    return x.clip(min=0), lambda dout: dout * (x >= 0)


def relu_backward(dout, cache):
    return cache(dout)


def softmax_loss(scores, y):
    targets, log_p = np.eye(scores.shape[1])[y], log_softmax(scores, axis=1)
    return float(-(targets * log_p).sum() / len(y)), (np.exp(log_p) - targets) / len(y)


def dropout_mask(shape, keep):
    return generator.binomial(1, keep, shape) / keep
""",
    "nets/model.py": """
import numpy as np

from nets import layers


class TwoLayerNet:
    def __init__(self, params, lambda_=0.0):
        self.params = params
        self.lambda_ = lambda_

    def _forward(self, X, mask=1):
        z, first = layers.affine_forward(X, self.params["W1"], self.params["b1"])
        hidden, relu = layers.relu_forward(z)
        scores, second = layers.affine_forward(hidden * mask, self.params["W2"], self.params["b2"])
        return scores, (first, relu, second)

    def scores(self, X):
        return self._forward(X)[0]

    def loss(self, X, y, mask):
        scores, (first, relu, second) = self._forward(X, mask)
        loss, d = layers.softmax_loss(scores, y)
        grads = {}
        d, grads["W2"], grads["b2"] = layers.affine_backward(d, second)
        d, grads["W1"], grads["b1"] = layers.affine_backward(layers.relu_backward(mask * d, relu), first)
        for name in ("W1", "W2"):
            loss += self.lambda_ * np.linalg.norm(self.params[name]) ** 2 / (2 * len(X))
            grads[name] += self.lambda_ * self.params[name] / len(X)
        return loss, grads
""",
    "networks.py": """
import csv

with open("curves.csv") as file:
    best = min(csv.DictReader(file), key=lambda row: float(row["val_loss"]))
gap_at_best = float(best["val_loss"]) - float(best["train_loss"])
which_remedy = "Early stopping."
""",
}

# It uses none of its own layers, and works in float32.
INLINE = {
    "nets/model.py": """
import numpy as np


class TwoLayerNet:
    def __init__(self, params, lambda_=0.0):
        self.W1, self.b1, self.W2, self.b2 = (params[k].astype(np.float32) for k in ("W1", "b1", "W2", "b2"))
        self.lambda_ = lambda_

    def scores(self, X):
        return np.maximum(X.astype(np.float32) @ self.W1 + self.b1, 0) @ self.W2 + self.b2

    def loss(self, X, y, mask):
        m = len(X)
        h = np.maximum(X.astype(np.float32) @ self.W1 + self.b1, 0) * mask.astype(np.float32)
        p = np.exp(h @ self.W2 + self.b2)
        p /= p.sum(1, keepdims=True)
        loss = -np.log(p[range(m), y]).mean()
        loss += self.lambda_ / 2 / m * ((self.W1**2).sum() + (self.W2**2).sum())
        p[range(m), y] -= 1
        dh = p @ self.W2.T * mask * (h > 0)
        dW1, dW2 = X.T @ dh + self.lambda_ * self.W1, h.T @ p + self.lambda_ * self.W2
        return loss, {"b2": p.mean(0), "W2": dW2 / m, "b1": dh.mean(0), "W1": dW1 / m}
""",
}

RIGHT = {"loops": REFERENCE | LOOPS, "libraries": REFERENCE | LIBRARIES, "inline": REFERENCE | INLINE}


def slip(old, new, files=REFERENCE):
    assert sum(old in text for text in files.values()) == 1, old
    return {path: text.replace(old, new) for path, text in files.items()}


LOSS = "TwoLayerNet.loss"
# Each student's files, and the one exercise that they get wrong.
WRONG = {
    "no_bias": (slip("x @ w + b,", "x @ w,"), "affine_forward"),
    "no_bias_in_loops": (slip(" + b[j]", "", RIGHT["loops"]), "affine_forward"),
    "mean_db": (slip("dout.sum(axis=0)", "dout.mean(axis=0)"), "affine_backward"),
    "last_row_only": (slip("dw += np.outer", "dw = np.outer", RIGHT["loops"]), "affine_backward"),
    "absolute": (slip("x.clip(min=0)", "abs(x)", RIGHT["libraries"]), "relu_forward"),
    "no_upstream": (slip("dout * (cache > 0)", "1.0 * (cache > 0)"), "relu_backward"),
    "one_shift": (slip("scores.max(axis=1, keepdims=True)", "scores.max()"), "softmax_loss"),
    "summed": (slip("dscores / m", "dscores"), "softmax_loss"),
    "not_inverted": (slip("< keep) / keep", "< keep) * 1.0"), "dropout_mask"),
    "drops_keep": (slip("< keep) / keep", "> keep) / keep"), "dropout_mask"),
    "seeded": (slip("np.random.random(shape)", "np.random.default_rng(0).random(shape)"), "dropout_mask"),
    "linear": (slip("hidden, _ = relu_forward(z)", "hidden = z"), "TwoLayerNet.scores"),
    "unmasked": (slip("dhidden * mask", "dhidden"), LOSS),
    "penalised_bias": (slip('"b2": db2', '"b2": db2 + strength * self.params["b2"]'), LOSS),
    "shallow_copy": (slip("array.copy()", "array"), "early_stopping"),
    "ties_count": (slip("loss < best_loss", "loss <= best_loss"), "early_stopping"),
    "typed_in": (slip("val_loss[best] - train_loss[best]", "0.32293"), "gap_at_best"),
}
