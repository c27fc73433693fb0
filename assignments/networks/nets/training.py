"""Training that stops when the validation loss no longer falls."""

import numpy as np


def early_stopping(params, train_epoch, validation_loss, patience, max_epochs):
    """Return (best_params, epochs): the parameters of the best epoch, and how many epochs were run.

    train_epoch(params) changes the arrays in the dict params, in place. validation_loss(params) is a number.
    """
    # YOUR CODE HERE
    raise NotImplementedError
