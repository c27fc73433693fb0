import numpy as np


def kmeans_step(X, centres):
    """No point is about as near to two centres."""
    distances = np.sort(np.linalg.norm(X[:, None] - centres, axis=2))
    return (np.diff(distances[:, :2]) > 0.01).all()


def Scaler(X, X_new):
    """No column is nearly constant."""
    return X.std(axis=0).min() > 0.1
