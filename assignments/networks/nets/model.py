"""A network of two layers: affine, ReLU, affine."""

import numpy as np

from .layers import affine_backward, affine_forward, relu_backward, relu_forward, softmax_loss


class TwoLayerNet:
    """params is a dict of W1 (n, h), b1 (h,), W2 (h, c) and b2 (c,). lambda_ is the penalty's strength."""

    def __init__(self, params, lambda_=0.0):
        self.params = params
        self.lambda_ = lambda_

    def scores(self, X):
        """Return the scores, of shape (m, c), with no dropout."""
        # YOUR CODE HERE
        raise NotImplementedError

    def loss(self, X, y, mask):
        """Return (loss, grads), where grads has the keys and shapes of params. mask has shape (m, h)."""
        # YOUR CODE HERE
        raise NotImplementedError
