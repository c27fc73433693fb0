"""A made-up student, whose softmax overflows and whose scaler uses the wrong deviation."""

import numpy as np


def softmax(z):
    return [np.exp(score) / np.exp(z).sum() for score in z]


def cross_entropy(z, label):
    return np.log(np.exp(z).sum()) - z[label]


def cross_entropy_gradient(z, label):
    return [p - (index == label) for index, p in enumerate(softmax(z))]


def kmeans_step(X, centres):
    labels = [min(range(len(centres)), key=lambda j: sum((x - centres[j]) ** 2)) for x in X]
    groups = [[x for x, label in zip(X, labels, strict=True) if label == j] for j in range(len(centres))]
    return labels, [np.mean(group, 0) if group else centres[j] for j, group in enumerate(groups)]


class Scaler:
    def fit(self, X):
        self.mu, self.sigma = np.mean(X, 0), np.std(X, 0, ddof=1)
        return self

    def transform(self, X):
        return (X - self.mu) / self.sigma
