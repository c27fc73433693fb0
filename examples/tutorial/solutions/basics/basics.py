"""Softmax, a step of k-means, and a scaler. README.md explains each."""

import numpy as np


def softmax(z):
    """Return the probabilities for the scores z, of shape (k,)."""
    powers = np.exp(z - z.max())
    return powers / powers.sum()


def cross_entropy(z, label):
    """Return the loss when the right class is number `label`."""
    return -np.log(softmax(z)[label])


def cross_entropy_gradient(z, label):
    """Return the gradient of that loss with respect to z."""
    return softmax(z) - np.eye(len(z))[label]


def kmeans_step(X, centres):
    """Return (labels, new_centres). A centre with no points stays where it is."""
    labels = np.linalg.norm(X[:, None] - centres, axis=2).argmin(axis=1)
    moved = centres.copy()
    for label in np.unique(labels):
        moved[label] = X[labels == label].mean(axis=0)
    return labels, moved


class Scaler:
    def fit(self, X):
        """Keep each column's mean and standard deviation, and return self."""
        # BEGIN SOLUTION
        self.mean, self.deviation = X.mean(axis=0), X.std(axis=0)
        # END SOLUTION
        return self

    def transform(self, X):
        """Return X, standardised with what `fit` kept."""
        # BEGIN SOLUTION
        return (X - self.mean) / self.deviation
        # END SOLUTION
