"""Layers. A forward pass returns (out, cache), and the cache is whatever its backward pass will need.

No function here may change its arguments.
"""

import numpy as np


def affine_forward(x, w, b):
    """Return (out, cache). x has shape (m, n), w has (n, k), b has (k,), and out has (m, k)."""
    # BEGIN SOLUTION
    return x @ w + b, (x, w)
    # END SOLUTION


def affine_backward(dout, cache):
    """Return (dx, dw, db), of the shapes of x, w and b. dout has the shape of out."""
    # BEGIN SOLUTION
    x, w = cache
    return dout @ w.T, x.T @ dout, dout.sum(axis=0)
    # END SOLUTION


def relu_forward(x):
    """Return (out, cache), where out is x with 0 in place of each negative entry."""
    # BEGIN SOLUTION
    return np.maximum(x, 0), x
    # END SOLUTION


def relu_backward(dout, cache):
    """Return dx, of the shape of x."""
    # BEGIN SOLUTION
    return dout * (cache > 0)
    # END SOLUTION


def softmax_loss(scores, y):
    """Return (loss, dscores). scores has shape (m, c), and y holds m integer labels from 0 to c - 1."""
    # BEGIN SOLUTION
    m = len(y)
    shifted = scores - scores.max(axis=1, keepdims=True)
    log_p = shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))
    dscores = np.exp(log_p)
    dscores[np.arange(m), y] -= 1
    return -log_p[np.arange(m), y].mean(), dscores / m
    # END SOLUTION


def dropout_mask(shape, keep):
    """Return a new random array of this shape. Each entry is 1 / keep with probability keep, or else 0."""
    # BEGIN SOLUTION
    return (np.random.random(shape) < keep) / keep
    # END SOLUTION
