"""Training that stops when the validation loss no longer falls."""

import numpy as np


def early_stopping(params, train_epoch, validation_loss, patience, max_epochs):
    """Return (best_params, epochs): the parameters of the best epoch, and how many epochs were run.

    train_epoch(params) changes the arrays in the dict params, in place. validation_loss(params) is a number.
    """
    # BEGIN SOLUTION
    best_loss, best_epoch = np.inf, 0
    for epoch in range(1, max_epochs + 1):
        train_epoch(params)
        loss = validation_loss(params)
        if loss < best_loss:
            best_loss, best_epoch = loss, epoch
            best_params = {name: array.copy() for name, array in params.items()}
        if epoch - best_epoch >= patience:
            break
    return best_params, epoch
    # END SOLUTION
