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
        # BEGIN SOLUTION
        z, _ = affine_forward(X, self.params["W1"], self.params["b1"])
        hidden, _ = relu_forward(z)
        return affine_forward(hidden, self.params["W2"], self.params["b2"])[0]
        # END SOLUTION

    def loss(self, X, y, mask):
        """Return (loss, grads), where grads has the keys and shapes of params. mask has shape (m, h)."""
        # BEGIN SOLUTION
        W1, W2 = self.params["W1"], self.params["W2"]
        z, first = affine_forward(X, W1, self.params["b1"])
        hidden, relu = relu_forward(z)
        scores, second = affine_forward(hidden * mask, W2, self.params["b2"])
        loss, dscores = softmax_loss(scores, y)
        dhidden, dW2, db2 = affine_backward(dscores, second)
        _, dW1, db1 = affine_backward(relu_backward(dhidden * mask, relu), first)
        strength = self.lambda_ / len(y)
        loss += strength / 2 * (np.sum(W1**2) + np.sum(W2**2))
        return loss, {"W1": dW1 + strength * W1, "b1": db1, "W2": dW2 + strength * W2, "b2": db2}
        # END SOLUTION
