"""Layers. A forward pass returns (out, cache), and the cache is whatever its backward pass will need.

No function here may change its arguments.
"""

import numpy as np


def affine_forward(x, w, b):
    """Return (out, cache). x has shape (m, n), w has (n, k), b has (k,), and out has (m, k)."""
    # YOUR CODE HERE
    raise NotImplementedError


def affine_backward(dout, cache):
    """Return (dx, dw, db), of the shapes of x, w and b. dout has the shape of out."""
    # YOUR CODE HERE
    raise NotImplementedError


def relu_forward(x):
    """Return (out, cache), where out is x with 0 in place of each negative entry."""
    # YOUR CODE HERE
    raise NotImplementedError


def relu_backward(dout, cache):
    """Return dx, of the shape of x."""
    # YOUR CODE HERE
    raise NotImplementedError


def softmax_loss(scores, y):
    """Return (loss, dscores). scores has shape (m, c), and y holds m integer labels from 0 to c - 1."""
    # YOUR CODE HERE
    raise NotImplementedError


def dropout_mask(shape, keep):
    """Return a new random array of this shape. Each entry is 1 / keep with probability keep, or else 0."""
    # YOUR CODE HERE
    raise NotImplementedError
